//! px's side of one turn: open or load a session, choose the model, and send the prompt.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    InitializeRequest, LoadSessionRequest, NewSessionRequest, PromptRequest, PromptResponse,
    RequestPermissionRequest, SessionConfigOption, SessionConfigOptionCategory,
    SessionConfigValueId, SessionId, SessionNotification, SessionUpdate,
    SetSessionConfigOptionRequest, ToolCallId, ToolKind,
};
use agent_client_protocol::{
    Agent, Client, Error, Lines, on_receive_notification, on_receive_request,
};
use futures_util::{sink, stream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::permission::Permissions;
use super::report::Report;
use crate::ModelChoice;
use crate::adapter::Launch;

pub(super) struct Turn {
    dir: PathBuf,
    prompt: String,
    resume: Option<SessionId>,
    choice: ModelChoice,
    permissions: Permissions,
}

/// What the handlers of the agent's messages share.
#[derive(Default)]
struct Seen {
    /// Until then, an agent only replays the session that it loads.
    is_prompted: bool,
    /// A request for permission may name a call without saying what kind it is.
    kinds: HashMap<ToolCallId, ToolKind>,
}

impl Turn {
    pub(super) fn new(launch: &Launch<'_>, dir: &Path, prompt: String) -> Self {
        Self {
            dir: dir.to_owned(),
            prompt,
            resume: launch.resume.map(|id| SessionId::new(id.to_owned())),
            choice: launch.choice.clone(),
            permissions: Permissions::new(launch, dir),
        }
    }

    pub(super) async fn take(
        self,
        to_agent: UnboundedSender<Vec<u8>>,
        mut from_agent: UnboundedReceiver<String>,
        reports: UnboundedSender<Report>,
    ) -> Result<PromptResponse, Error> {
        let outgoing = sink::unfold(to_agent, async |to_agent, line: String| {
            // A program that has ended shows as the end of its output.
            let _ = to_agent.send(format!("{line}\n").into_bytes());
            Ok::<_, std::io::Error>(to_agent)
        });
        let incoming = stream::poll_fn(move |task| from_agent.poll_recv(task).map(|it| it.map(Ok)));
        let seen = Arc::new(Mutex::new(Seen::default()));

        let on_update = {
            let seen = Arc::clone(&seen);
            let reports = reports.clone();
            async move |notice: SessionNotification, _| {
                let mut seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
                if let SessionUpdate::ToolCall(call) = &notice.update {
                    seen.kinds.insert(call.tool_call_id.clone(), call.kind);
                }
                if seen.is_prompted {
                    let _ = reports.send(Report::Update(Box::new(notice.update)));
                }
                Ok(())
            }
        };
        let permissions = self.permissions.clone();
        let known = Arc::clone(&seen);
        Client
            .v1()
            .on_receive_notification(on_update, on_receive_notification!())
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let seen = known.lock().unwrap_or_else(PoisonError::into_inner);
                    let kind = seen.kinds.get(&request.tool_call.tool_call_id).copied();
                    responder.respond(permissions.answer(&request, kind))
                },
                on_receive_request!(),
            )
            .connect_with(
                Lines::new(outgoing, incoming),
                async move |agent: ConnectionTo<Agent>| {
                    let hello = InitializeRequest::new(ProtocolVersion::V1);
                    let offered = agent.send_request(hello).block_task().await?.agent_capabilities;
                    let (session, options) = self.open_session(&agent).await?;
                    if offered.load_session {
                        let _ = reports.send(Report::Session(session.clone()));
                    }
                    self.choose_model(&agent, &session, &options).await?;
                    seen.lock().unwrap_or_else(PoisonError::into_inner).is_prompted = true;
                    let prompt = PromptRequest::new(session, vec![self.prompt.into()]);
                    agent.send_request(prompt).block_task().await
                },
            )
            .await
    }

    async fn open_session(
        &self,
        agent: &ConnectionTo<Agent>,
    ) -> Result<(SessionId, Vec<SessionConfigOption>), Error> {
        let (session, options) = match self.resume.clone() {
            Some(session) => {
                let load = LoadSessionRequest::new(session.clone(), &self.dir);
                (session, agent.send_request(load).block_task().await?.config_options)
            }
            None => {
                let new =
                    agent.send_request(NewSessionRequest::new(&self.dir)).block_task().await?;
                (new.session_id, new.config_options)
            }
        };
        Ok((session, options.unwrap_or_default()))
    }

    /// A model that the agent refuses is an error. Most models offer no choice of effort.
    async fn choose_model(
        &self,
        agent: &ConnectionTo<Agent>,
        session: &SessionId,
        options: &[SessionConfigOption],
    ) -> Result<(), Error> {
        let set = async |category, value: &Option<String>| {
            let option = options.iter().find(|option| option.category.as_ref() == Some(&category));
            let Some((option, value)) = option.zip(value.clone()) else { return Ok(()) };
            let value = SessionConfigValueId::new(value);
            let request =
                SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), value);
            agent.send_request(request).block_task().await.map(drop)
        };
        set(SessionConfigOptionCategory::Model, &self.choice.model).await?;
        if let Err(error) =
            set(SessionConfigOptionCategory::ThoughtLevel, &self.choice.effort).await
        {
            tracing::debug!(%error, "the agent keeps its own effort");
        }
        Ok(())
    }
}
