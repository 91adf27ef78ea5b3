//! Answering an agent's requests for permission by what its step may do.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolKind,
};

use crate::Access;
use crate::adapter::Launch;

#[derive(Clone)]
pub(super) struct Permissions {
    access: Access,
    full_access: bool,
    checkout: PathBuf,
}

impl Permissions {
    pub(super) fn new(launch: &Launch<'_>, checkout: &Path) -> Self {
        Self { access: launch.access, full_access: launch.full_access, checkout: checkout.into() }
    }

    /// `announced` is the kind that the agent gave the call earlier. No answer is for always: the
    /// agent would store it in the user's settings.
    pub(super) fn answer(
        &self,
        request: &RequestPermissionRequest,
        announced: Option<ToolKind>,
    ) -> RequestPermissionResponse {
        let call = &request.tool_call.fields;
        let is_inside = call.locations.iter().flatten().all(|it| self.is_inside(&it.path));
        let is_allowed = self.full_access
            || (is_inside && self.allows(call.kind.or(announced).unwrap_or_default()));
        let offered = |kind| request.options.iter().find(|option| option.kind == kind);
        let allow = offered(PermissionOptionKind::AllowOnce).filter(|_| is_allowed);
        RequestPermissionResponse::new(match allow.or(offered(PermissionOptionKind::RejectOnce)) {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        })
    }

    fn allows(&self, kind: ToolKind) -> bool {
        match kind {
            ToolKind::Read | ToolKind::Search | ToolKind::Think => true,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => self.access != Access::ReadOnly,
            ToolKind::Execute => self.access == Access::Write,
            _ => false,
        }
    }

    fn is_inside(&self, path: &Path) -> bool {
        self.checkout.join(path).starts_with(&self.checkout)
            && path.components().all(|part| part != Component::ParentDir)
    }
}
