//! Windows.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, PROCESS_TERMINATE, TerminateProcess,
};

/// Where installers put Node.js and its package managers. `*` stands for the installed versions.
pub const INSTALL_DIRECTORIES: &[&str] = &[
    "$NVM_SYMLINK",
    "$ProgramFiles/nodejs",
    "$APPDATA/fnm/node-versions/*/installation",
    "$LOCALAPPDATA/Volta/bin",
    "$ProgramFiles/Volta",
    "$PNPM_HOME",
    "$LOCALAPPDATA/pnpm",
    "$APPDATA/npm",
    "$USERPROFILE/.bun/bin",
    "$USERPROFILE/scoop/shims",
    "$SystemRoot/System32",
];

/// The programs through which PocketBase opens a browser.
pub const BROWSER_OPENERS: &[&str] = &["rundll32.exe"];

/// What `Command` can start. It runs a batch file through `cmd.exe`, with each argument escaped.
const RUNNABLE_EXTENSIONS: &str = ".com;.exe;.bat;.cmd";

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST` with room for its list.
#[repr(C)]
struct ProcessList {
    assigned: u32,
    listed: u32,
    ids: [usize; 1024],
}

/// A job object around this process. Children join it as they are created, and it ends them all
/// if this process is killed.
pub struct Container(OwnedHandle);

impl Container {
    /// Whether [`Container::members`] and parent links together find every process.
    pub const IS_TIGHT: bool = true;

    pub fn enter() -> io::Result<Self> {
        // SAFETY: null asks for default attributes and no name.
        let job = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        if job.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new and nobody else owns it.
        let container = Self(unsafe { OwnedHandle::from_raw_handle(job) });
        container.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // SAFETY: both handles are valid.
        if unsafe { AssignProcessToJobObject(job, GetCurrentProcess()) } == 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(container)
    }

    /// Without this process, whose descendants include the host of its own console.
    pub fn members(&self) -> Vec<u32> {
        let mut list = ProcessList {
            assigned: 0,
            listed: 0,
            ids: [0; 1024],
        };
        // SAFETY: the pointer and the size describe `list`. A longer list fills it and fails,
        // and the caller asks again once it has ended these.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size_of::<ProcessList>() as u32,
                ptr::null_mut(),
            );
        }
        let listed = list.ids.iter().take(list.listed as usize);
        let ids = listed.map(|&id| id as u32);
        ids.filter(|&id| id != std::process::id()).collect()
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        // SAFETY: the pointer and the size describe `limits`.
        let succeeded = unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        };
        if succeeded == 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }
}

impl Drop for Container {
    /// Closing the job must not end this process, nor the managed database that it has spared.
    fn drop(&mut self) {
        let _ = self.set_limits(0);
    }
}

/// The child shares the keeper's hidden console, so no window opens.
pub fn spawn_kept(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// The status of `child`, when it has ended.
pub fn reap(child: &mut Child) -> Option<ExitStatus> {
    child.try_wait().ok().flatten()
}

/// Ends a process without asking it. sysinfo would run `taskkill.exe` for each, which is slow and
/// fails where a policy blocks that program.
pub fn kill(process: &sysinfo::Process) {
    // SAFETY: the call gives null, or a handle that is ours.
    unsafe {
        let handle = OpenProcess(PROCESS_TERMINATE, 0, process.pid().as_u32());
        if !handle.is_null() {
            TerminateProcess(OwnedHandle::from_raw_handle(handle).as_raw_handle(), 1);
        }
    }
}

/// A flag that never rises: Windows ends a process without asking it.
pub fn termination_flag() -> io::Result<Arc<AtomicBool>> {
    Ok(Arc::default())
}

/// This binary.
pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// The runnable file that `name` stands for in `directory`, given the session's `PATHEXT`. The
/// bare name never counts: npm installs a shell script under it, beside the `.cmd` file.
pub fn program_in(directory: &Path, name: &str, extensions: Option<&str>) -> Option<PathBuf> {
    let preferred = extensions.unwrap_or_default().to_ascii_lowercase();
    let runnable = || RUNNABLE_EXTENSIONS.split(';');
    let preferred = preferred
        .split(';')
        .filter(|extension| runnable().any(|known| known == *extension));
    let mut candidates = preferred
        .chain(runnable())
        .map(|extension| directory.join(format!("{name}{extension}")));
    candidates.find(|path| path.is_file())
}

/// Creates a file that a search of `PATH` finds and that cannot be run.
pub fn create_dud(path: &Path) -> io::Result<()> {
    File::create(path).map(drop)
}
