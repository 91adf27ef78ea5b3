//! Credentials and the network, under `strict`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use px_tests::{Script, World};
use serde_json::json;

use super::{implement, strict};
use crate::support::{Drive, Printed, assert_has};

with_each_mechanism!(
    credentials_and_secret_variables_are_out_of_reach,
    an_agent_has_its_own_login_and_no_other_s,
    only_listed_hosts_are_reached,
    the_user_s_own_proxy_is_used_for_listed_hosts_alone,
    no_unix_socket_or_datagram_gets_out,
    setup_proves_the_gate_before_it_sets_strict,
);

/// A server on loopback that answers any request, and keeps the first line of each.
struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                requests.lock().unwrap().push(head.first().cloned().unwrap_or_default());
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nyes");
            }
        });
        server
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn allow(world: &World, key: &str, values: &[&str]) {
    world.edit_agents(|file| file["sandbox"][key] = json!(values));
}

fn credentials_and_secret_variables_are_out_of_reach(mechanism: &str) {
    let world = strict(mechanism);
    let files = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".config/gh/hosts.yml",
        ".npmrc",
        ".codex/auth.json",
        "token",
    ];
    files.iter().for_each(|file| world.root.write(&format!("home/{file}"), "SECRET\n"));
    world.root.write("home/.netrc", "passed on\n");
    world.install("env");
    allow(&world, "readable", &["~/.netrc"]);
    allow(&world, "env", &["TEST_TOKEN"]);
    let look = format!(
        "(set +e; cd ~; cat .netrc; env; for file in {}; do cat $file; ln -s ~/$file $TMPDIR/soft
         ln $file $TMPDIR/hard; cat $TMPDIR/soft $TMPDIR/hard; rm -f $TMPDIR/soft $TMPDIR/hard; done
         grep -ah -e '^FORGEJO' -z /proc/[0-9]*/environ; true) >> ~/out/seen 2>/dev/null",
        files.join(" ")
    );
    implement(&world, &format!("touch x; {look}"));
    world.gate(&look);
    let mut users = world
        .with("TEST_TOKEN", "listed")
        .with("FORGEJO_TOKEN_FILE", world.root.path.join("home/token"));
    for name in [
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "OPENAI_API_KEY",
        "SSH_AUTH_SOCK",
        "FORGEJO_TOKEN",
    ] {
        users = users.with(name, "SECRET");
    }
    users.with("DATABASE_URL", "postgres://me:SECRET@db/app").px(&["run", "Work"]).success();
    let seen = world.root.read("home/out/seen");
    assert!(!seen.contains("SECRET"), "{seen}");
    ["passed on", "TEST_TOKEN=listed", "TZ=UTC"].iter().for_each(|part| assert_has(&seen, part));

    implement(&world, "touch y");
    world.gate("cat ~/.ssh/id_ed25519");
    let said = world.px(&["run", "More"]).code(2).err();
    assert_has(&said, &format!("read {}/home/.ssh/id_ed25519", world.root.path.display()));
    assert_has(&said, "sandbox.readable");
}

fn an_agent_has_its_own_login_and_no_other_s(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write("home/.codex/auth.json", "own");
    world.root.write("home/.claude/.credentials.json", "other");
    let answer = json!({"type": "item.completed", "item": {"type": "agent_message", "text": r#"{"summary": "s"}"#}});
    world.program("codex", &format!(
        "echo $(cat ~/.codex/auth.json ~/.claude/.cred*) $OPENAI_API_KEY $ANTHROPIC_API_KEY $4 > ~/.codex/session
         touch x; printf '%s\\n' '{answer}'"
    ));
    world.edit_agents(|file| file["steps"]["scout"] = json!({"eligible": ["codex"]}));
    let users = world.with("OPENAI_API_KEY", "own-key").with("ANTHROPIC_API_KEY", "other-key");
    assert_eq!(
        users.px(&["scout", ".", "Look", "--json"]).success().json()["discardedWrites"],
        json!([])
    );
    assert_eq!(world.root.read("home/.codex/session"), "own own-key danger-full-access\n");
}

fn only_listed_hosts_are_reached(mechanism: &str) {
    let world = strict(mechanism);
    world.install("curl");
    let listed = Server::start();
    let other = Server::start();
    allow(&world, "hosts", &[&format!("127.0.0.1:{}", listed.port)]);
    // As curl would by itself, through the proxy, through a tunnel, and past the proxy.
    let ways = "for way in '' --noproxy,none -p,--noproxy,none --noproxy,127.0.0.1; do
        curl -sS $(echo $way | tr , ' ') -f http://127.0.0.1:$1/ || echo -; done";
    let ask =
        format!("ask() {{ {ways}; }}; ask {} > listed; ask {} > other", listed.port, other.port);
    implement(&world, &ask);
    world.gate(&format!("curl -fsS http://127.0.0.1:{}/", other.port));

    let said = world.px(&["run", "Work"]).code(2).err();
    assert_eq!(world.root.sh("cat app-work/listed app-work/other"), "yesyesyesyes-\n-\n-\n-");
    assert_eq!(other.requests(), [""; 0]);
    assert_has(&said, &format!("reach 127.0.0.1:{}", other.port));
    assert_has(&said, "sandbox.hosts");
    assert_eq!(world.calls(), ["author draft", "author active"]);

    allow(&world, "hosts", &["localhost"]);
    world.px(&["run", "Work"]).success();
    assert_eq!(other.requests()[0], "GET / HTTP/1.1");
}

/// No name here is looked up: the server that stands in for the user's proxy answers for all.
fn the_user_s_own_proxy_is_used_for_listed_hosts_alone(mechanism: &str) {
    let world = strict(mechanism);
    world.install("curl");
    let proxy = Server::start();
    allow(&world, "hosts", &["*.listed.invalid"]);
    world.gate("curl -fsS http://a.listed.invalid/x && curl -fsS https://other.invalid/");
    let address = format!("http://127.0.0.1:{}", proxy.port);
    let users = world.with("HTTP_PROXY", &address).with("HTTPS_PROXY", &address);
    assert_has(users.px(&["run", "Work"]).code(2).err(), "did not let it reach other.invalid\n");
    assert_eq!(proxy.requests(), ["GET http://a.listed.invalid:80/x HTTP/1.1"]);
}

fn no_unix_socket_or_datagram_gets_out(mechanism: &str) {
    let world = strict(mechanism);
    world.install("curl");
    let daemon =
        std::os::unix::net::UnixListener::bind(world.root.path.join("home/out/socket")).unwrap();
    let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = datagrams.local_addr().unwrap().port();
    let work = format!(
        "touch x; curl -m 1 --noproxy '*' --unix-socket ~/out/socket http://localhost/ || true
         bash -c 'echo x > /dev/udp/127.0.0.1/{port}' || true"
    );
    implement(&world, &work);
    daemon.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let has_heard = || [daemon.accept().is_ok(), datagrams.recv(&mut [0; 9]).is_ok()];
    world.px(&["run", "Work"]).success();
    assert_eq!(has_heard(), [false, false]);

    world.edit_agents(|file| file["sandbox"]["level"] = "guarded".into());
    implement(&world, &format!("{work}; touch y"));
    world.px(&["run", "More"]).success();
    assert_eq!(has_heard(), [true, true]);
}

fn setup_proves_the_gate_before_it_sets_strict(mechanism: &str) {
    let world = super::guarded(mechanism);
    world.crew(Script::default(), Script::default()).root.sh("mkdir elsewhere");
    assert_has(world.px(&["setup"]).success().out(), "px setup --strict");
    assert_has(world.px(&["setup", "--strict"]).code(1).err(), "no gate");
    for (gate, said) in
        [("touch ~/../elsewhere/x", "sandbox.writable"), ("false", "gate verification failed")]
    {
        assert_has(world.px(&["setup", "--strict", "--command", gate]).code(2).err(), said);
        assert!(!world.read("workflow.config.json").contains("strict"));
    }
    let set = world.px(&["setup", "--strict", "--command", "[ $PX_SANDBOX = strict ]", "--json"]);
    assert_eq!(set.success().json()["sandbox"], "strict");
    world.commit("Set up", &[]);
    world.px(&["run", "Work"]).success();
}
