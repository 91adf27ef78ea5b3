use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use px_tests::{Script, World};
use serde_json::{Value, json};

use super::{BOTH, assert_lands, start, team};
use crate::support::{Drive, Printed, assert_has};

fn refusal(world: &World, workers: Value) -> String {
    world.edit_agents(|agents| agents["workers"] = workers);
    world.px(&["run", "--on-workers", "work"]).code(1).err()
}

#[test]
fn settings_that_cannot_work_are_refused_before_any_connection() {
    let world = World::temporary();
    let with = |server: &str| json!({"server": server, "exchange": "/srv/exchange.git"});
    assert_has(refusal(&world, Value::Null), "has no `workers` setting");
    assert_has(refusal(&world, with("temporal.invalid:7233")), "would not be encrypted");
    assert_has(refusal(&world, with("localhost.invalid:7233")), "would not be encrypted");
    for server in ["localhost", "http://localhost:7233", "localhost:port", ":7233"] {
        assert_has(refusal(&world, with(server)), "workers.server must be host:port");
    }
    let mut workers = with("localhost:7233");
    workers["tls"] = json!({"cert": "own.pem"});
    assert_has(refusal(&world, workers.clone()), "both `cert` and `key`");
    workers["exchange"] = json!("exchange.git");
    assert_has(refusal(&world, workers), "workers.exchange must be");
    assert_eq!(world.git("branch --format='%(refname:short)'"), "main");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_wrong_namespace_a_name_in_use_and_a_missing_exchange_are_named() {
    let mut team = team(Script::default(), Script::default());
    team.worker("a", &BOTH, &[]);
    assert_has(team.machine("a").px(&["worker", "--name=a"]).code(1).err(), "already running");
    assert_has(team.machine("a").px(&["worker", "--name=../b"]).code(1).err(), "`../b` is not");

    team.root.sh("mv exchange.git away.git");
    assert_has(
        team.px(&["run", "--quick", "--on-workers", "work"]).failure().err(),
        "cannot use the exchange",
    );
    team.root.sh("mv away.git exchange.git");
    assert_lands(&team, start(&team));

    team.edit_agents(|agents| agents["workers"]["namespace"] = json!("nowhere"));
    assert_has(team.px(&["workers"]).code(1).err(), "nowhere");
}

const CERTIFICATES: &str = r#"
new() { openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" $2; }
signed='-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost'
new ca; new other; new server "$signed"; new client "$signed""#;

#[test]
#[ignore = "needs temporal on the PATH"]
fn tls_checks_the_server_and_shows_the_client_s_certificate() {
    let team = team(Script::default(), Script::default());
    team.install("openssl");
    team.state.sh(CERTIFICATES);
    let mut front = Command::new("python3");
    front.args(["-c", include_str!("tls_front.py"), &team.port().to_string()]);
    let front = front.current_dir(&team.state.path).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut front = front.stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let lists_with = |tls: Value| {
        team.edit_agents(|agents| {
            agents["workers"]["server"] = json!(format!("127.0.0.1:{port}"));
            agents["workers"]["tls"] = tls;
        });
        team.px(&["workers"])
    };
    let tls = |ca: &str| json!({"ca": ca, "cert": "client.pem", "key": "client.key", "serverName": "localhost"});
    lists_with(tls("ca.pem")).success();
    assert_has(lists_with(tls("other.pem")).code(1).err(), "certificate");
    lists_with(json!({"ca": "ca.pem", "serverName": "localhost"})).code(1);
    front.kill().unwrap();
    front.wait().unwrap();
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn no_step_sees_the_api_key() {
    let mut team =
        team(Script::implementing(r#"echo "${TEMPORAL_API_KEY-none}" > seen"#), Script::default());
    team.set("TEMPORAL_API_KEY", "dummy");
    team.worker("a", &BOTH, &[]);
    assert_lands(&team, start(&team));
    assert_eq!(team.read("seen"), "none\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_api_key_of_a_file_reaches_the_server_as_a_bearer_token() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = listener.local_addr().unwrap().to_string();
    let world = World::temporary();
    world.state.write("key.txt", "\u{feff}dummy\r\n");
    world.edit_agents(|agents| {
        agents["workers"] =
            json!({"server": server, "exchange": "/srv/x.git", "apiKeyFile": "key.txt"});
    });
    let mut px = world.command(crate::support::PX).arg("workers").spawn().unwrap();

    let first_call = async {
        let mut connection =
            h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        connection.accept().await.unwrap().unwrap().0
    };
    let request = tokio::time::timeout(std::time::Duration::from_secs(60), first_call).await;
    px.kill().unwrap();
    px.wait().unwrap();
    assert_eq!(request.unwrap().headers()["authorization"], "Bearer dummy");
}
