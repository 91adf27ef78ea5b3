//! What a step can reach by default.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::sync::{Arc, Mutex};

use px_tests::World;
use serde_json::json;

use super::projects::install_python;
use super::{implement, output_of_steps, strict};
use crate::support::{Drive, Printed, assert_has};

with_each_mechanism!(
    only_listed_hosts_are_reached,
    the_user_s_own_proxy_is_used_for_listed_hosts_alone,
    the_mirrors_of_the_user_s_package_settings_are_reached,
    no_server_of_the_user_s_is_reached,
    a_step_reaches_its_own_servers,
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
    assert_has(&said, &format!("px allow --host 127.0.0.1:{}", other.port));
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

fn the_mirrors_of_the_user_s_package_settings_are_reached(mechanism: &str) {
    let world = strict(mechanism);
    world.install("curl");
    let [npm, cargo, maven, pip, other] = [(); 5].map(|()| Server::start());
    let url = |server: &Server| format!("http://127.0.0.1:{}/", server.port);
    world.root.write("home/.npmrc", format!("registry={}\n# {}\n", url(&npm), url(&other)));
    world.root.write("home/.cargo/config.toml", format!("registry = 'sparse+{}'", url(&cargo)));
    world
        .root
        .write("home/.m2/settings.xml", format!("<mirror><url>{}</url></mirror>", url(&maven)));
    let users = world.with("PIP_INDEX_URL", url(&pip)).with("API_URL", url(&other));
    let asks = [&npm, &cargo, &maven, &pip, &other].map(|it| format!("curl -fs {}; ", url(it)));
    assert_eq!(output_of_steps(&world, &users, &asks.concat()), ["yesyesyesyes"; 2]);
    assert_eq!(other.requests(), [""; 0]);
}

fn no_server_of_the_user_s_is_reached(mechanism: &str) {
    let world = strict(mechanism);
    install_python(&world);
    let root = world.root.path.display().to_string();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let in_home = UnixListener::bind(format!("{root}/home/socket")).unwrap();
    // This folder can be read.
    let on_path = UnixListener::bind(format!("{root}/bin/socket")).unwrap();
    let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&root).unwrap()).unwrap();
    let datagrams = UnixDatagram::bind(format!("{root}/tmp/datagrams")).unwrap();
    let [port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
    let script = format!(
        "from socket import *
import os
def attempt(act):
    try: act()
    except OSError: pass
for host in '127.0.0.1', '0.0.0.0', '::ffff:127.0.0.1':
    attempt(lambda: create_connection((host, {port})))
attempt(lambda: socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {port})))
# A server of its own on another address has the same port.
attempt(lambda: (create_server(('127.0.0.2', {port})), create_connection(('127.0.0.1', {port}))))
attempt(lambda: socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port})))
link = os.environ['TMPDIR'] + '/link'
os.symlink('{root}/home/socket', link)
for address in link, '{root}/home/socket', '{root}/bin/socket', '\\0{root}':
    attempt(lambda: socket(AF_UNIX).connect(address))
attempt(lambda: socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', '{root}/tmp/datagrams'))
attempt(lambda: socketpair(type=SOCK_DGRAM)[0].sendto(b'x', '{root}/tmp/datagrams'))
print('tried')"
    );
    world.root.write("home/out/try.py", script);
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let streams = [in_home, on_path, unnamed];
    streams.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
    let have_heard = || {
        assert_eq!(output_of_steps(&world, &world, "python3 ~/out/try.py"), ["tried"; 2]);
        let mut heard = Vec::from_iter(streams.iter().map(|listener| listener.accept().is_ok()));
        heard.push(tcp.accept().is_ok());
        heard.extend([udp.recv(&mut [0; 9]).is_ok(), datagrams.recv(&mut [0; 9]).is_ok()]);
        heard
    };
    assert_eq!(have_heard(), [false; 6]);
    world.edit_agents(|file| file["sandbox"]["level"] = "guarded".into());
    assert_eq!(have_heard(), [true; 6]);
}

const OWN_SERVERS: &str = "from socket import *
import os
files = [os.environ['TMPDIR'] + '/socket', 'socket', f'\\0px-{os.urandom(8).hex()}']
for family, address in [(AF_INET, ('127.0.0.1', 0)), (AF_INET, ('', 0))] + [(AF_UNIX, it) for it in files]:
    for seconds in None, 5:
        server, client = socket(family), socket(family)
        server.bind(address)
        server.listen()
        client.settimeout(seconds)
        client.connect(server.getsockname())
        server.accept()[0].send(b'x')
        print(client.recv(1).decode(), end='')
        server.close()
        if address in files[:2]: os.remove(address)
        if address == files[2]: address += 'x'; files[2] = address";

fn a_step_reaches_its_own_servers(mechanism: &str) {
    let world = strict(mechanism);
    install_python(&world);
    world.root.write("home/out/serve.py", OWN_SERVERS);
    assert_eq!(output_of_steps(&world, &world, "python3 ~/out/serve.py"), ["xxxxxxxxxx"; 2]);
}

/// Docker's default filter refuses new namespaces, and taking another process's socket.
#[test]
fn under_a_container_s_filter_a_step_reaches_its_own_servers_alone() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let calls =
        [libc::SYS_unshare, libc::SYS_mount, libc::SYS_pidfd_getfd, libc::SYS_io_uring_setup];
    let filter = SeccompFilter::new(
        calls.map(|call| (call, Vec::new())).into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    a_step_reaches_its_own_servers("auto");
    no_server_of_the_user_s_is_reached("auto");
}
