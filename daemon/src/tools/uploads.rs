//! Files among a call's arguments: `{name, base64, type}`, alone or in a list.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use serde_json::Value;

use crate::backend::{MAX_FILE, Payload, Request, Upload};
use crate::results::{Failure, quoted};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Whether `value` is meant as a file or holds one in a list, however well it is formed.
pub fn has_file(value: &Value) -> bool {
    let is_file = |value: &Value| {
        let mut keys = value
            .as_object()
            .into_iter()
            .flat_map(|members| members.keys());
        keys.any(|key| key.eq_ignore_ascii_case("base64"))
    };
    is_file(value)
        || value
            .as_array()
            .is_some_and(|items| items.iter().any(is_file))
}

/// Makes `request` a multipart one if `take` finds files in its JSON body.
pub fn attach(
    mut request: Request,
    take: impl FnOnce(&mut Value) -> Result<Vec<Upload>, Failure>,
) -> Result<Request, Failure> {
    if let Payload::Json(body) = &mut request.payload {
        let files = take(body)?;
        if !files.is_empty() {
            request.payload = Payload::Form(body.take(), files);
        }
    }
    Ok(request)
}

/// Removes the members of `body` that hold files. Each part is named `prefix` and the member's key.
pub fn take(body: &mut Value, prefix: &str) -> Result<Vec<Upload>, Failure> {
    let Some(members) = body.as_object_mut() else {
        return Ok(Vec::new());
    };
    let mut uploads = Vec::new();
    for (key, value) in members.iter().filter(|(_, value)| has_file(value)) {
        let files = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for file in files {
            uploads.push(decode(file, key, prefix)?);
        }
    }
    members.retain(|_, value| !has_file(value));
    Ok(uploads)
}

fn decode(file: &Value, key: &str, prefix: &str) -> Result<Upload, Failure> {
    let name = file["name"]
        .as_str()
        .filter(|name| !name.is_empty() && !name.contains(char::is_control));
    let (Some(name), Some(encoded), false) = (name, file["base64"].as_str(), key.ends_with('-'))
    else {
        return Err(Failure::new(format!(
            "{} holds a file that is not well formed. Nothing was done.",
            quoted(key)
        ))
        .advise(
            "A file is {\"name\", \"base64\", \"type\"}, and a list of files holds nothing else. \
             \"field+\" adds files to the stored ones, and \"field-\" takes stored names.",
        ));
    };
    let refusal = |why: &str| {
        Failure::new(format!(
            "The file {} {why}. Nothing was done.",
            quoted(name)
        ))
    };
    let mut encoded = encoded.as_bytes().to_vec();
    encoded.retain(|byte| !byte.is_ascii_whitespace());
    let bytes = BASE64
        .decode(encoded)
        .map_err(|_| refusal("is not valid base64"))?;
    if bytes.len() > MAX_FILE {
        return Err(refusal("is over the limit of 10 MiB a file"));
    }
    let given_type = file["type"].as_str().filter(|given| !given.is_empty());
    let sniffed_type = infer::get(&bytes).map(|found| found.mime_type());
    Ok(Upload {
        field: format!("{prefix}{key}"),
        name: name.into(),
        media_type: given_type
            .or(sniffed_type)
            .unwrap_or("application/octet-stream")
            .into(),
        bytes: bytes.into(),
    })
}
