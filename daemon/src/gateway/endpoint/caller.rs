//! A person at the gateway as a caller of the shared dispatcher.

use std::sync::OnceLock;

use super::{
    access::{Access, Denial},
    bearer::Bearer,
    catalogue::Offer,
    schema,
};
use crate::{
    backend::Backend,
    gateway::{Gateway, log},
    results::{Body, Failure, Framing, Masker, Outcome, Output},
    tools::{self, Call, Caller, Destination},
};

/// Made for one call.
#[derive(Clone, Copy)]
pub struct Visitor<'a> {
    pub gateway: &'a Gateway,
    pub bearer: &'a Bearer,
    pub offer: &'a Offer,
    /// The scope for want of which the call was refused.
    pub missing_scope: &'a OnceLock<String>,
}

impl Visitor<'_> {
    fn access(&self) -> Access<'_> {
        Access::new(&self.gateway.settings, self.bearer)
    }

    /// A refusal by the backend is passed on in its words. Its faults and its address are not.
    fn for_outsider(&self, call: &Call, failure: Failure) -> Failure {
        let is_fault = match failure.status {
            Some(status) => !(400..500).contains(&status),
            None => [self.bearer.backend.url.as_str(), "INVALID_JSON_RESPONSE"]
                .iter()
                .any(|sign| failure.message.contains(sign)),
        };
        if !is_fault {
            return failure;
        }
        log(format_args!("{} failed: {}", call.name(), failure.message));
        let neutral = Failure::new(
            "The application could not complete the call. The fault is not in the arguments.",
        );
        let may_have_arrived =
            failure.is_outcome_unknown || failure.status.is_some() || failure.detail.is_some();
        match call.effect.changes() && may_have_arrived {
            true => neutral.with_unknown_outcome(),
            false => neutral.advise("Try again later."),
        }
    }
}

impl Caller for Visitor<'_> {
    type Destination = Self;

    const HAS_PROJECTS: bool = false;

    fn framing(&self) -> Framing {
        let token = self.bearer.backend.token.clone();
        Framing {
            cap: self.gateway.settings.max_result,
            wants_json: true,
            // An error that echoes its request must not hand the client the person's session.
            masker: Some(Box::new(move || {
                Masker::new(token.as_ref().map(|it| it.expose()))
            })),
            ..Framing::default()
        }
    }

    async fn resolve(&self, _: &Call) -> Result<Self, Failure> {
        Ok(*self)
    }
}

impl Destination for Visitor<'_> {
    async fn admit(&mut self, call: &Call) -> Result<(), Failure> {
        match self.access().judge(call).await {
            Ok(()) => Ok(()),
            Err(Denial::Refused(failure)) => Err(self.for_outsider(call, failure)),
            Err(Denial::Lacks(scope)) => {
                let scope = self.missing_scope.get_or_init(|| scope);
                Err(Failure::new(format!(
                    "This call needs the scope {scope}. Nothing was done."
                )))
            }
        }
    }

    async fn backend(&self, _: &Call) -> Result<Backend, Failure> {
        Ok(self.bearer.backend.clone())
    }

    async fn act(&self, call: &mut Call) -> Outcome {
        let is_withheld = self.access().withholds_result(call);
        let mut outcome = match self.offer.is_about_schema() {
            true => {
                schema::answer(
                    call,
                    self.bearer,
                    self.gateway.catalogue.saved_schema.as_ref(),
                )
                .await
            }
            false => tools::act(call, self).await.and_then(refuse_error_page),
        };
        if is_withheld && let Ok(output) = &mut outcome {
            let message = "Saved. The result is not shown, as this connection may not read it.";
            output.body = Body::Message(message.into());
        }
        if call.effect.changes() {
            let connection = self.bearer.grant_id.as_deref().unwrap_or("none");
            let verdict = if outcome.is_ok() { "done" } else { "failed" };
            log(format_args!(
                "{} by {}, connection {connection}: {verdict}",
                call.name(),
                self.bearer.who
            ));
        }
        outcome.map_err(|failure| self.for_outsider(call, failure))
    }

    fn frame(self, _: &mut Framing) {}
}

/// Rendering would find this too, but only after failures have been reworded.
fn refuse_error_page(output: Output) -> Outcome {
    if let Body::Json(bytes, _) = &output.body
        && !matches!(bytes.first(), Some(b'{' | b'['))
        && serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_err()
    {
        return Err(Failure::not_json(bytes));
    }
    Ok(output)
}
