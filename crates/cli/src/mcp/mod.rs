//! `px mcp`. A tool call becomes a command line and runs that command, so the two cannot differ.

mod invocation;
mod runs;
mod tools;

use px_core::agents::store::FileError;
use px_core::{Context, Exit, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use self::runs::Runs;
use self::tools::Call;

const INSTRUCTIONS: &str = "px has other agents work on git repositories, and checks their work. A tool that takes longer \
                            than its waitSeconds gives a runId: pass that to run_status until the result comes.";

struct Server {
    context: Context,
    runs: Runs,
}

/// Serves stdin and stdout until the client goes, then stops whatever still runs.
pub(crate) async fn serve(mut context: Context) -> Result<()> {
    context.asker = None;
    let cancel = context.cancel.clone();
    let runs = Runs::default();
    let server = Server { context, runs: runs.clone() };
    let serving = async {
        let service = server
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|error| FileError::invalid("the MCP client".as_ref(), error))?;
        let _ = service.waiting().await;
        Ok(())
    };
    let served = cancel.run_until_cancelled(serving).await;
    runs.stop_all().await;
    served.unwrap_or(Ok(()))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("px", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        client: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let refusal =
            |error: String| Ok(CallToolResult::structured_error(json!({"error": error})).into());
        let (call, wait) = match tools::parse(&request.name, request.arguments.unwrap_or_default())
        {
            Some(Ok(parsed)) => parsed,
            Some(Err(error)) => return refusal(error),
            None => {
                return Err(ErrorData::invalid_params(
                    format!("there is no tool called {}", request.name),
                    None,
                ));
            }
        };
        let (found, is_own) = match call {
            Call::Start(invocation) => (Some(self.runs.start(&self.context, *invocation)), true),
            Call::Poll(id) => (self.runs.get(&id), false),
            Call::Cancel(id) => (self.runs.get(&id).inspect(runs::Run::cancel), false),
        };
        let Some(run) = found else { return refusal("this server has no such run".into()) };
        let result = client.ct.run_until_cancelled(run.follow(wait, &client)).await;
        if result.is_none() && is_own {
            run.cancel();
        }
        Ok(match result.flatten() {
            Some((json, Exit::Done)) => CallToolResult::structured(json),
            Some((json, _)) => CallToolResult::structured_error(json),
            None => CallToolResult::structured(run.pending()),
        }
        .into())
    }
}
