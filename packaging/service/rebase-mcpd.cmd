@echo off
rem Written by `rebase-mcpd service install`. Windows runs the Startup folder at logon.
setlocal DisableDelayedExpansion
rem The paths below are UTF-8.
chcp 65001 >nul
set "REBASE_MCPD_HOME=@HOME@"
rem This starts `run --managed` with no console, so that this window can close.
"@PROGRAM@" service launch
