//! Who a process is, who owns a pipe or a directory, and access lists that admit this user alone.

use std::ffi::c_void;
use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::{io, slice};

use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation, IsTokenRestricted,
    LABEL_SECURITY_INFORMATION, OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION,
    PSID, SYSTEM_MANDATORY_LABEL_ACE, SetKernelObjectSecurity, TOKEN_INFORMATION_CLASS,
    TOKEN_QUERY, TokenIntegrityLevel, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, READ_CONTROL, WRITE_DAC,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, wide};

/// The integrity level of a program that is neither elevated nor sandboxed.
pub const ORDINARY_LEVEL: u32 = 0x2000;
const LEVEL_PREFIX: &str = "S-1-16-";
/// The owner of whatever an elevated process creates.
const ADMINISTRATORS: &str = "S-1-5-32-544";

/// A user at an integrity level.
#[derive(PartialEq)]
pub struct Owner {
    pub user: String,
    pub level: u32,
}

impl Owner {
    /// What the object's descriptor says. Nobody can claim another user there, or a higher level.
    pub fn of_object(object: BorrowedHandle) -> io::Result<Self> {
        let (mut user, mut labels, mut descriptor) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the handle is live, and each pointer is null or to a live variable.
        let code = unsafe {
            GetSecurityInfo(
                object.as_raw_handle(),
                SE_KERNEL_OBJECT,
                OWNER_SECURITY_INFORMATION | LABEL_SECURITY_INFORMATION,
                &mut user,
                null_mut(),
                null_mut(),
                &mut labels,
                &mut descriptor,
            )
        };
        if code != 0 {
            return Err(io::Error::from_raw_os_error(code.cast_signed()));
        }
        let _descriptor = Allocation(descriptor);
        let mut label = null_mut();
        // SAFETY: `user` and `labels` point into the descriptor, whose list holds only labels.
        unsafe {
            let level = if !labels.is_null() && GetAce(labels, 0, &mut label) != 0 {
                let label = label.cast::<SYSTEM_MANDATORY_LABEL_ACE>();
                level_of(&sid_text((&raw mut (*label).SidStart).cast())?)?
            } else {
                ORDINARY_LEVEL
            };
            let user = sid_text(user)?;
            Ok(Self { user, level })
        }
    }

    /// Admits this user, at this level or above, and nobody else.
    pub fn descriptor(&self) -> io::Result<Allocation> {
        let Self { user, level } = self;
        parse_descriptor(&format!(
            "O:{user}D:P(A;;GA;;;{user})S:(ML;;NW;;;{LEVEL_PREFIX}{level})"
        ))
    }
}

/// What a process's token lets it do.
#[derive(PartialEq)]
pub struct Rights {
    pub owner: Owner,
    is_restricted: bool,
}

impl Rights {
    pub fn own() -> io::Result<Self> {
        // SAFETY: this takes nothing and gives a handle that is always valid.
        Self::of_process(unsafe { GetCurrentProcess() })
    }

    pub fn of(process: BorrowedHandle) -> io::Result<Self> {
        Self::of_process(process.as_raw_handle())
    }

    fn of_process(process: HANDLE) -> io::Result<Self> {
        let mut token = null_mut();
        // SAFETY: the pointer is to a live variable, and the handle that it receives is ours.
        let token = unsafe {
            check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
            OwnedHandle::from_raw_handle(token)
        };
        Ok(Self {
            owner: Owner {
                user: token_sid(&token, TokenUser)?,
                level: level_of(&token_sid(&token, TokenIntegrityLevel)?)?,
            },
            // SAFETY: the handle is live.
            is_restricted: unsafe { IsTokenRestricted(token.as_raw_handle()) } != 0,
        })
    }
}

/// Gives the directory the access list of a user profile, wherever it is: this user, the system
/// and the administrators. What is created in it afterwards inherits that.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let directory = File::options()
        .access_mode(READ_CONTROL | WRITE_DAC)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)?;
    let user = Rights::own()?.owner.user;
    let owner = Owner::of_object(directory.as_handle())?.user;
    if owner != user && owner != ADMINISTRATORS {
        return Err(io::Error::other("it does not belong to this user alone"));
    }
    let list = format!("D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)");
    let descriptor = parse_descriptor(&list)?;
    let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SetSecurityInfo would also rewrite the list of every file below, on every call.
    // SAFETY: the handle and the descriptor are live.
    check(unsafe { SetKernelObjectSecurity(directory.as_raw_handle(), parts, descriptor.0) })
}

/// Memory that the system has allocated for us.
pub struct Allocation(*mut c_void);

// SAFETY: the memory is never written to, and any thread may free it.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn pointer(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory came from LocalAlloc and has no other owner.
        unsafe { LocalFree(self.0) };
    }
}

fn parse_descriptor(text: &str) -> io::Result<Allocation> {
    let mut descriptor = null_mut();
    // SAFETY: the text is terminated, and the pointer is to a live variable.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            wide(text).as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            null_mut(),
        )
    })?;
    Ok(Allocation(descriptor))
}

/// For the classes whose answer begins with a pointer to a SID, which follows in the same buffer.
fn token_sid(token: &OwnedHandle, class: TOKEN_INFORMATION_CLASS) -> io::Result<String> {
    let mut answer: [PSID; 32] = [null_mut(); 32];
    let size = size_of_val(&answer) as u32;
    // SAFETY: the pointer and the size describe `answer`, which has room for the longest SID.
    unsafe {
        let buffer = answer.as_mut_ptr().cast();
        let token = token.as_raw_handle();
        check(GetTokenInformation(token, class, buffer, size, &mut 0))?;
        sid_text(answer[0])
    }
}

/// # Safety
/// `sid` is null or points to a SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    if sid.is_null() {
        return Err(io::Error::other("it has no owner"));
    }
    let mut text = null_mut();
    // SAFETY: on success `text` is a terminated string that is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _text = Allocation(text.cast());
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        let units = slice::from_raw_parts(text, length);
        Ok(String::from_utf16_lossy(units))
    }
}

fn level_of(sid: &str) -> io::Result<u32> {
    let level = sid.strip_prefix(LEVEL_PREFIX).and_then(|n| n.parse().ok());
    level.ok_or_else(|| io::Error::other(format!("{sid} is not an integrity level")))
}
