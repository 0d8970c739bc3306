//! The account flows that hand out no token.

use super::tool;
use crate::backend::Method;
use crate::tools::Effect::{Read, Write};
use crate::tools::Shape::String as Text;
use crate::tools::{Endpoint, Tool, required};

pub fn tools() -> [Tool; 8] {
    let flow = |name, action: &str, arguments: &[&'static str]| {
        let path = format!("/api/collections/{{collection}}/{action}");
        let names = ["collection"].iter().chain(arguments);
        tool(name, Write, Endpoint::new(Method::POST, path))
            .takes(Vec::from_iter(names.map(|name| required(*name, Text))))
            .source("collection \"{collection}\"")
    };
    let methods = Endpoint::get("/api/collections/{collection}/auth-methods");
    [
        tool("pb_list_auth_methods", Read, methods)
            .describe("The ways to sign in to an auth collection.")
            .takes([required("collection", Text)])
            .source("collection \"{collection}\""),
        flow("pb_request_otp", "request-otp", &["email"])
            .describe("Email a one-time sign-in code."),
        flow(
            "pb_request_verification",
            "request-verification",
            &["email"],
        )
        .describe("Email a verification link."),
        flow(
            "pb_confirm_verification",
            "confirm-verification",
            &["token"],
        )
        .describe("Verify an account with the emailed token."),
        flow(
            "pb_request_password_reset",
            "request-password-reset",
            &["email"],
        )
        .describe("Email a password reset link."),
        flow(
            "pb_confirm_password_reset",
            "confirm-password-reset",
            &["token", "password", "passwordConfirm"],
        )
        .describe("Set a password with the emailed token. Signs that account out."),
        flow(
            "pb_request_email_change",
            "request-email-change",
            &["newEmail"],
        )
        .describe("Email a link that changes the signed-in app user's address."),
        flow(
            "pb_confirm_email_change",
            "confirm-email-change",
            &["token", "password"],
        )
        .describe("Change an address with the emailed token. Signs that account out."),
    ]
}
