//! The Windows calls with which the tests play an editor, or look at what the product has made.

use std::ffi::OsStr;
use std::fs::File;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, HandleOrInvalid, OwnedHandle};
use std::ptr::{null, null_mut};
use std::{io, slice};

use windows_sys::Win32::Security::Authorization::*;
use windows_sys::Win32::Security::Credentials::{CredEnumerateW, CredFree};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Pipes::CreateNamedPipeW;
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_ALL_ACCESS};

#[track_caller]
fn check(succeeded: i32) {
    assert_ne!(succeeded, 0, "{}", io::Error::last_os_error());
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// A job object, which ends its processes when it is dropped.
pub struct Job(OwnedHandle);

impl Job {
    pub fn around(pid: u32, limits: JOB_OBJECT_LIMIT) -> Job {
        let mut information = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        information.BasicLimitInformation.LimitFlags = limits;
        // SAFETY: the new handles are ours, and the pointer and the size describe `information`.
        unsafe {
            let job = OwnedHandle::from_raw_handle(CreateJobObjectW(null(), null()));
            check(SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const information).cast(),
                size_of_val(&information) as u32,
            ));
            let process = OwnedHandle::from_raw_handle(OpenProcess(PROCESS_ALL_ACCESS, 0, pid));
            let process = process.as_raw_handle();
            check(AssignProcessToJobObject(job.as_raw_handle(), process));
            Job(job)
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: the handle is live.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

/// The owner, access list and integrity label of a pipe or a directory, in SDDL.
pub fn descriptor_of(path: impl AsRef<OsStr>) -> String {
    let mut options = File::options();
    options.access_mode(READ_CONTROL);
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    let object = options.open(path.as_ref()).unwrap();
    let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION | LABEL_SECURITY_INFORMATION;
    let mut buffer = [0_u64; 512];
    let (size, descriptor) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    let (mut text, mut length) = (null_mut(), 0);
    // SAFETY: the pointer and the size describe `buffer`, and the call gives the text's length.
    let text = unsafe {
        let object = object.as_raw_handle();
        check(GetKernelObjectSecurity(
            object, parts, descriptor, size, &mut 0,
        ));
        // Wine prints a label only when it is asked for the whole list that holds it.
        check(ConvertSecurityDescriptorToStringSecurityDescriptorW(
            descriptor,
            SDDL_REVISION_1,
            parts | SACL_SECURITY_INFORMATION,
            &mut text,
            &mut length,
        ));
        String::from_utf16_lossy(slice::from_raw_parts(text, length as usize))
    };
    text.trim_end_matches('\0').into()
}

/// The server's end of one instance of a pipe, with a descriptor in SDDL.
pub fn create_pipe(name: &str, descriptor: &str) -> File {
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        ..Default::default()
    };
    // SAFETY: the strings are terminated, the pointers are to live variables, and the pipe is ours.
    let pipe = unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            wide(descriptor).as_ptr(),
            SDDL_REVISION_1,
            &mut attributes.lpSecurityDescriptor,
            null_mut(),
        ));
        let (name, size) = (wide(name), 64 << 10);
        let pipe = CreateNamedPipeW(
            name.as_ptr(),
            PIPE_ACCESS_DUPLEX,
            0,
            255,
            size,
            size,
            0,
            &attributes,
        );
        HandleOrInvalid::from_raw_handle(pipe)
    };
    OwnedHandle::try_from(pipe).unwrap().into()
}

/// How many entries of the Credential Manager have a name that begins so.
pub fn credentials_named(prefix: &str) -> u32 {
    let (mut count, mut list) = (0, null_mut());
    // SAFETY: the filter is terminated, and the pointers are to live variables.
    unsafe {
        if CredEnumerateW(
            wide(format!("{prefix}*")).as_ptr(),
            0,
            &mut count,
            &mut list,
        ) == 0
        {
            return 0;
        }
        CredFree(list.cast());
    }
    count
}
