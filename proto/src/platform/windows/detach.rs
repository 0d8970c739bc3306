//! Starting a process that shares nothing with its launcher: no handle, console, job or tree.
//!
//! A process takes its handles, its job and its place in the tree from whichever process is named
//! as its parent. So we first create a surrogate, which never runs, outside every job; give it the
//! two pipes and nothing else; name it as the parent; and end it. `Command` cannot name a parent.

use std::ffi::OsString;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::Command;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, HANDLE};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT,
    CreateProcessW, DETACHED_PROCESS, DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT,
    GetCurrentProcess, InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_PARENT_PROCESS,
    PROCESS_CREATE_PROCESS, PROCESS_CREATION_FLAGS, PROCESS_INFORMATION, STARTF_USESTDHANDLES,
    STARTUPINFOEXW, TerminateProcess, UpdateProcThreadAttribute,
};

use super::process::{Process, desktop_shells};
use super::security::Rights;
use super::{check, wide};
use crate::detached::{Audience, Detached, Streams};

const TRAPPED: &str = "this program is in a job object that a daemon could not leave, and would \
    end with; run `rebase-mcpd start` or `rebase-mcpd service install` outside it";

pub fn spawn_detached(plan: Detached, streams: Streams) -> io::Result<()> {
    let surrogate = match Surrogate::outside_every_job(&plan.command)? {
        Some(surrogate) => surrogate,
        None if plan.audience == Audience::EverySession => return Err(io::Error::other(TRAPPED)),
        None => Surrogate::new(&plan.command, None, 0)?,
    };
    let streams = [
        surrogate.bequeath(&streams.input)?,
        surrogate.bequeath(&streams.output)?,
    ];
    // Its children share this hidden console, where with none each would open a window.
    let flags = CREATE_NO_WINDOW;
    create(&plan.command, Some(&surrogate.0), flags, Some(streams)).map(drop)
}

/// A suspended process that holds no handle but those that it is given.
struct Surrogate(Process);

impl Surrogate {
    fn new(
        command: &Command,
        parent: Option<&Process>,
        flags: PROCESS_CREATION_FLAGS,
    ) -> io::Result<Self> {
        let flags = flags | CREATE_SUSPENDED | DETACHED_PROCESS;
        create(command, parent, flags, None).map(Self)
    }

    /// Breaks away from our job. Where that is forbidden, it is born to a process that is freer.
    fn outside_every_job(command: &Command) -> io::Result<Option<Self>> {
        // Jobs nest, and a breakaway can succeed and still leave an outer one.
        let free_child_of = |parent: Option<&Process>| {
            let surrogate = Self::new(command, parent, CREATE_BREAKAWAY_FROM_JOB).ok()?;
            (!surrogate.0.is_in_job().ok()?).then_some(surrogate)
        };
        if let Some(surrogate) = free_child_of(None) {
            return Ok(Some(surrogate));
        }
        // Any other reason why the program cannot start is not to be blamed on a job.
        drop(Self::new(command, None, 0)?);
        // A child has its parent's token, which must lead neither out of a sandbox nor to elevation.
        let own = Rights::own()?;
        let ancestors = Process::ancestors().map(|ancestor| ancestor.id);
        Ok(ancestors
            .chain(desktop_shells())
            .filter_map(|id| Process::open(id, PROCESS_CREATE_PROCESS))
            .filter(|parent| Rights::of(parent.as_handle()).is_ok_and(|rights| rights == own))
            .find_map(|parent| free_child_of(Some(&parent))))
    }

    /// The number under which its child will inherit `handle`.
    fn bequeath(&self, handle: &impl AsRawHandle) -> io::Result<HANDLE> {
        let mut copy = null_mut();
        // SAFETY: the handles are live, and the pointer is to a live variable.
        check(unsafe {
            DuplicateHandle(
                GetCurrentProcess(),
                handle.as_raw_handle(),
                self.0.handle.as_raw_handle(),
                &mut copy,
                0,
                true.into(),
                DUPLICATE_SAME_ACCESS,
            )
        })?;
        Ok(copy)
    }
}

impl Drop for Surrogate {
    fn drop(&mut self) {
        // SAFETY: the handle is live.
        unsafe { TerminateProcess(self.0.handle.as_raw_handle(), 0) };
    }
}

/// `streams` are the input and the output, as handles of `parent`.
fn create(
    command: &Command,
    parent: Option<&Process>,
    flags: PROCESS_CREATION_FLAGS,
    streams: Option<[HANDLE; 2]>,
) -> io::Result<Process> {
    let parent = parent.map(|parent| parent.handle.as_raw_handle());
    let mut attributes = Attributes::new()?;
    let mut startup = STARTUPINFOEXW::default();
    startup.StartupInfo.cb = size_of_val(&startup) as u32;
    startup.lpAttributeList = attributes.0.as_mut_ptr().cast();
    if let Some(parent) = &parent {
        // SAFETY: the list has room for one value, and `parent` outlives the list.
        check(unsafe {
            UpdateProcThreadAttribute(
                startup.lpAttributeList,
                0,
                PROC_THREAD_ATTRIBUTE_PARENT_PROCESS as usize,
                std::ptr::from_ref(parent).cast(),
                size_of::<HANDLE>(),
                null_mut(),
                null(),
            )
        })?;
    }
    if let Some([input, output]) = streams {
        let info = &mut startup.StartupInfo;
        info.dwFlags = STARTF_USESTDHANDLES;
        (info.hStdInput, info.hStdOutput, info.hStdError) = (input, output, output);
    }
    let directory = command.get_current_dir().map(wide);
    let mut created = PROCESS_INFORMATION::default();
    // SAFETY: every string is terminated and outlives the call, and both new handles are ours.
    unsafe {
        check(CreateProcessW(
            wide(command.get_program()).as_ptr(),
            command_line(command).as_mut_ptr(),
            null(),
            null(),
            streams.is_some().into(),
            flags | EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT,
            environment_block(command).as_ptr().cast(),
            directory.as_ref().map_or(null(), Vec::as_ptr),
            (&raw const startup).cast(),
            &mut created,
        ))?;
        drop(OwnedHandle::from_raw_handle(created.hThread));
        Ok(Process {
            id: created.dwProcessId,
            handle: OwnedHandle::from_raw_handle(created.hProcess),
        })
    }
}

/// A path holds no quote, and the arguments are fixed words.
fn command_line(command: &Command) -> Vec<u16> {
    let mut line = OsString::from("\"");
    line.extend([command.get_program(), "\"".as_ref()]);
    line.extend(command.get_args().flat_map(|word| [" ".as_ref(), word]));
    wide(line)
}

fn environment_block(command: &Command) -> Vec<u16> {
    let entries = command
        .get_envs()
        .filter_map(|(name, value)| Some(wide(OsString::from_iter([name, "=".as_ref(), value?]))));
    entries.flatten().chain([0, 0]).collect()
}

/// An attribute list with room for one value.
struct Attributes(Vec<usize>);

impl Attributes {
    fn new() -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: with null this only reports the size, and the buffer then has that size.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size);
            let mut buffer = vec![0; size.div_ceil(size_of::<usize>())];
            let list = buffer.as_mut_ptr().cast();
            check(InitializeProcThreadAttributeList(list, 1, 0, &mut size))?;
            Ok(Self(buffer))
        }
    }
}

impl Drop for Attributes {
    fn drop(&mut self) {
        // SAFETY: the list has been initialised.
        unsafe { DeleteProcThreadAttributeList(self.0.as_mut_ptr().cast()) };
    }
}
