// Runs a binary from this platform's package. Install scripts may be blocked, so nothing can link
// the binary into place beforehand.
"use strict";

const { platform, arch } = process;
const binariesPackage = `rebase-mcpd-${platform}-${arch}`;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/**
 * @param {string} name
 * @returns {string}
 */
function locate(name) {
  try {
    return require.resolve(`${binariesPackage}/bin/${name}${platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(
      `${binariesPackage}, the package that holds ${name}, is not installed.\n` +
        "Add its tarball or, from a registry, install again with optional dependencies. " +
        "Where there is no such package, build rebase-mcpd with cargo.",
    );
  }
}

/**
 * Keeps Node alive as the binary's parent. The streams are the binary's own, so no call is slowed.
 * @param {string} program
 * @param {string[]} args
 * @returns {void}
 */
function runAsChild(program, args) {
  const child = require("node:child_process").spawn(program, args, { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    // A Windows console signals the child too, and kill() would end it without warning.
    process.on(signal, () => platform === "win32" || child.kill(signal));
  }
  child.on("error", (error) => fail(`cannot run ${program}: ${error.message}`));
  child.on("exit", (code, signal) => {
    process.exit(signal ? 128 + require("node:os").constants.signals[signal] : code);
  });
}

/**
 * @param {string} name
 * @returns {void}
 */
module.exports = function launch(name) {
  const program = locate(name);
  const args = process.argv.slice(2);
  // From Node 22.15 the binary can take this process's place.
  if (process.execve && platform !== "win32") {
    process.execve(program, [program, ...args], process.env);
  }
  runAsChild(program, args);
};
