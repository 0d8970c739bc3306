//! The items of a batch: each held to a record route, with its files lifted out.

use serde_json::Value;

use super::records;
use crate::backend::{Method, Request, Upload};
use crate::results::Failure;
use crate::tools::uploads;

/// Checks every item of `body`, and takes out their files.
pub fn take_files(body: &mut Value) -> Result<Vec<Upload>, Failure> {
    let items = body.get_mut("requests").and_then(Value::as_array_mut);
    let items = items.ok_or_else(|| Failure::new("A batch needs a list named \"requests\"."))?;
    let mut files = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        if let Some(Value::String(method)) = item.get_mut("method") {
            method.make_ascii_uppercase();
        }
        if !is_valid(item) {
            return Err(Failure::new(format!("Item {index} of the batch is not valid. Nothing was done.")).advise(
                "An item has method, url, and optionally body and headers. POST and PUT go to \
                 /api/collections/NAME/records, PATCH and DELETE to /api/collections/NAME/records/ID.",
            ));
        }
        if let Some(record) = item.get_mut("body") {
            files.extend(uploads::take(record, &format!("requests.{index}."))?);
        }
    }
    Ok(files)
}

/// The item that a file part belongs to, and the key that it had there.
pub fn split_part_name(name: &str) -> Option<(usize, &str)> {
    let (index, key) = name.strip_prefix("requests.")?.split_once('.')?;
    Some((index.parse().ok()?, key))
}

fn is_valid(item: &Value) -> bool {
    // Go reads keys in any letter case, so a second "URL" would replace the one that is checked.
    let is_known = |key: &String| ["method", "url", "body", "headers"].contains(&key.as_str());
    let (Some(members), Some(method), Some(url)) = (
        item.as_object(),
        item["method"].as_str(),
        item["url"].as_str(),
    ) else {
        return false;
    };
    let request = Request::new(Method::POST, url);
    let methods = match records::id_in(&request).as_deref() {
        Some("") => ["POST", "PUT"],
        Some(_) => ["PATCH", "DELETE"],
        None => return false,
    };
    members.keys().all(is_known) && methods.contains(&method) && request.check_path().is_ok()
}
