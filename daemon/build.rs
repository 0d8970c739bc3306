//! Has the linker put the functions that every session runs side by side. The kernel maps code in
//! large runs of pages, so scattered they would make most of the binary resident.

use std::path::Path;
use std::{env, fs};

const LIST: &str = "hot-functions.txt";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let variable = |name| env::var(name).unwrap_or_default();
    // The default linkers understand INSERT. Some that people choose instead, such as mold, do not.
    let has_own_linker = !variable("RUSTC_LINKER").is_empty()
        || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("CARGO_CFG_TARGET_OS") != "linux"
        || variable("PROFILE") != "release"
        || has_own_linker
    {
        return Ok(());
    }
    let list = fs::read_to_string(LIST)?;
    let names = list.lines().filter(|line| !line.starts_with('#'));
    let sections: String = names
        .map(|name| format!(".text.{name}* .text.unlikely.{name}*\n"))
        .collect();
    let script = Path::new(&variable("OUT_DIR")).join("hot.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{ *({sections}) }} }} INSERT BEFORE .text;\n"),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
