#!/usr/bin/env node
require("../launch.js")("rebase-mcpd");
