//! The object store and the catalogs that tables can live in.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use anyhow::Result;

use super::aws::AWS_ENVIRONMENT;
use super::written::{ICEBERG_VERSION, pyiceberg, script};
use crate::tools::{self, cached, output};
use crate::{Server, free_port};

/// The bearer token that [`rest_catalog`] asks for. It also issues it, for any client credentials.
pub const REST_TOKEN: &str = "client-credentials-token:sub=tester";

/// A server on a loopback port.
#[derive(Debug)]
pub struct Service {
    /// The process.
    pub server: Server,
    /// Its port.
    pub port: u16,
}

impl Service {
    /// Its `http://` URL.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(super) fn start(configure: impl FnOnce(&std::path::Path, u16) -> Result<Command>) -> Result<Self> {
        let port = free_port()?;
        let mut server = Server::start(|dir| configure(dir, port))?;
        server.wait_for_port(port)?;
        Ok(Self { server, port })
    }
}

/// MinIO, which speaks S3 and checks signatures.
pub fn s3() -> Result<Service> {
    s3_in("")
}

/// MinIO, which refuses requests that are signed for another region. An empty region stands for any.
pub fn s3_in(region: &str) -> Result<Service> {
    let bin = tools::conda(&["minio-server"])?;
    let mut minio = Service::start(|dir, port| {
        let mut command = Command::new(bin.join("minio"));
        command.args(["server", "data", "--certs-dir", "certs", "--address", &format!("127.0.0.1:{port}")]);
        command.env("MINIO_ROOT_USER", AWS_ENVIRONMENT[0].1).env("MINIO_ROOT_PASSWORD", AWS_ENVIRONMENT[1].1);
        command.env("MINIO_SITE_REGION", region);
        command.env("HOME", dir).env("MINIO_BROWSER", "off").env("MINIO_UPDATE", "off");
        // By default this limit follows the machine's memory, so MinIO would refuse requests that S3 accepts.
        command.env("MINIO_API_REQUESTS_MAX", "1000");
        Ok(command)
    })?;
    let port = minio.port;
    let is_ready = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        let mut answer = String::new();
        stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")?;
        stream.read_to_string(&mut answer).map(|_| answer.contains(" 200 "))
    };
    minio.server.wait_until(|_| is_ready().unwrap_or(false))?;
    Ok(minio)
}

/// moto, which stands in for AWS Glue, and for an S3 that takes any key.
pub fn moto() -> Result<Service> {
    let python = pyiceberg()?;
    Service::start(|_, port| {
        let mut command = Command::new(python);
        command.args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()]).envs(AWS_ENVIRONMENT);
        Ok(command)
    })
}

/// The REST catalog of Iceberg's Java library, keeping its tables in the S3 server at `s3_url`.
pub fn rest_catalog(s3_url: &str) -> Result<Service> {
    let iceberg = |name| format!("org.apache.iceberg:iceberg-{name}:{ICEBERG_VERSION}");
    let jars = tools::maven(&[
        &iceberg("core"),
        &iceberg("aws"),
        &iceberg("aws-bundle"),
        "org.apache.hadoop:hadoop-client-api:3.4.3",
        "org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.15",
        "org.xerial:sqlite-jdbc:3.50.3.0",
    ])?;
    // The servlet is published only in the library's test jar.
    let servlet = cached("iceberg-rest", ICEBERG_VERSION, |dir| {
        let artifact = format!("-Dartifact={}:jar:tests", iceberg("core"));
        output(
            Command::new("mvn")
                .args(["-B", "-q", "dependency:copy", &artifact, "-DoutputDirectory=."])
                .current_dir(dir),
        )
        .map(drop)
    })?;
    Service::start(|_, port| {
        let mut command = Command::new("java");
        command.args(["-XX:TieredStopAtLevel=1", "-cp", &format!("{}/*:{}/*", jars.display(), servlet.display())]);
        command.arg(script("RestCatalog.java")).args([&port.to_string(), s3_url, REST_TOKEN]).envs(AWS_ENVIRONMENT);
        Ok(command)
    })
}
