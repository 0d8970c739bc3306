//! Other processes: our ancestors and the desktop's shell.

use std::io;
use std::os::windows::io::{
    AsHandle, AsRawHandle, BorrowedHandle, HandleOrInvalid, HandleOrNull, OwnedHandle,
};
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::JobObjects::IsProcessInJob;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, INFINITE, OpenProcess, PROCESS_ACCESS_RIGHTS, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

use super::check;

/// Start times are coarse, so they alone do not rule out a cycle of reused ids.
const MAX_ANCESTORS: usize = 16;

pub struct Process {
    pub id: u32,
    pub handle: OwnedHandle,
}

impl Process {
    /// Opens it for queries and waiting, and for `access`.
    pub fn open(id: u32, access: PROCESS_ACCESS_RIGHTS) -> Option<Self> {
        let access = access | PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
        // SAFETY: the call gives null, or a handle that is ours.
        let handle = unsafe { HandleOrNull::from_raw_handle(OpenProcess(access, 0, id)) };
        let handle = handle.try_into().ok()?;
        Some(Self { id, handle })
    }

    /// The ancestors of this process, nearest first, up to the first that is gone.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        let own = Self::open(std::process::id(), 0);
        let line = std::iter::successors(own, Self::parent);
        line.skip(1).take(MAX_ANCESTORS)
    }

    pub fn is_in_job(&self) -> io::Result<bool> {
        let mut is_in_job = 0;
        // SAFETY: the handle is live, null stands for any job, and the pointer is to a variable.
        check(unsafe { IsProcessInJob(self.handle.as_raw_handle(), null_mut(), &mut is_in_job) })?;
        Ok(is_in_job != 0)
    }

    fn parent(&self) -> Option<Self> {
        let mut facts = PROCESS_BASIC_INFORMATION::default();
        // SAFETY: the pointer and the size describe `facts`.
        let status = unsafe {
            NtQueryInformationProcess(
                self.handle.as_raw_handle(),
                ProcessBasicInformation,
                (&raw mut facts).cast(),
                size_of_val(&facts) as u32,
                null_mut(),
            )
        };
        let id = (status >= 0).then_some(facts.InheritedFromUniqueProcessId as u32)?;
        let parent = Self::open(id, 0)?;
        // Windows goes on naming a dead parent, whose id a younger process may now have.
        (parent.started_at()? <= self.started_at()?).then_some(parent)
    }

    fn started_at(&self) -> Option<(u32, u32)> {
        let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
        let process = self.handle.as_raw_handle();
        // SAFETY: the handle is live, and the pointers are to live variables.
        check(unsafe { GetProcessTimes(process, &mut start, &mut end, &mut kernel, &mut user) })
            .ok()?;
        Some((start.dwHighDateTime, start.dwLowDateTime))
    }
}

impl AsHandle for Process {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

/// The ids of every `explorer.exe`. Asking for the shell's window would load user32 in each shim.
pub fn desktop_shells() -> Vec<u32> {
    // SAFETY: the call gives INVALID_HANDLE_VALUE, or a handle that is ours.
    let table = unsafe {
        HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))
    };
    let Ok(table) = OwnedHandle::try_from(table) else {
        return Vec::new();
    };
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let mut shells = Vec::new();
    // SAFETY: the handle is live, and the entry states its own size.
    let mut has_entry = unsafe { Process32FirstW(table.as_raw_handle(), &mut entry) };
    while has_entry != 0 {
        let name = entry.szExeFile.split(|&unit| unit == 0).next();
        if String::from_utf16_lossy(name.unwrap_or_default()).eq_ignore_ascii_case("explorer.exe") {
            shells.push(entry.th32ProcessID);
        }
        // SAFETY: as above.
        has_entry = unsafe { Process32NextW(table.as_raw_handle(), &mut entry) };
    }
    shells
}

/// The process that started this one.
pub struct Parent(Process);

impl Parent {
    pub fn find() -> Option<Self> {
        Process::open(std::process::id(), 0)?.parent().map(Self)
    }

    pub fn wait_for_exit(self) {
        // SAFETY: the handle is live.
        unsafe { WaitForSingleObject(self.0.handle.as_raw_handle(), INFINITE) };
    }
}
