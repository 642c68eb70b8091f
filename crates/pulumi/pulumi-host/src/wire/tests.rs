use std::time::Duration;

use futures_util::future::join_all;
use prost::Message;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;
use trueup_pulumi_mapping::{Properties, Property};

use super::*;

async fn connect(server: &Server) -> Channel {
    Endpoint::from_shared(server.address()).unwrap().connect().await.unwrap()
}

async fn send(
    channel: &Channel,
    method: &str,
    request: impl Message + 'static,
) -> Result<(), Status> {
    let mut client = Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let path = format!("/pulumirpc.{method}").parse().unwrap();
    client.unary(Request::new(request), path, ProstCodec::new()).await.map(|it| it.into_inner())
}

/// Sends `value` as an output, and returns what the server made of it.
async fn receive(value: Property) -> Result<bool, String> {
    let mut server = Server::bind().unwrap();
    let (channel, sent) = (connect(&server).await, Properties::from([("a".into(), value)]));
    let request = ResourceOutputs { urn: String::new(), object: Some(to_struct(&sent)) };
    let receiving = async {
        match server.next().await.unwrap() {
            Call::RegisterOutputs(call) => Ok(from_struct(&call.request.object) == sent),
            Call::Undecodable(reason) => Err(reason),
            _ => panic!("another method was called"),
        }
    };
    tokio::join!(send(&channel, "ResourceMonitor/RegisterResourceOutputs", request), receiving).1
}

fn nested(depth: usize) -> Property {
    let leaves = vec![Property::Null, Property::Unknown, Property::Number(0.5).secret()];
    (0..depth).fold(Property::Array(leaves), |inner, _| Property::object([("a", inner)]))
}

#[tokio::test]
async fn large_and_deep_values_arrive_unchanged() {
    assert_eq!(receive(Property::String("x".repeat(5 << 20))).await, Ok(true));
    assert_eq!(receive(nested(30)).await, Ok(true));
}

#[tokio::test]
async fn a_request_that_cannot_be_decoded_is_reported() {
    assert!(receive(nested(40)).await.unwrap_err().contains("recursion limit"));
}

#[tokio::test]
async fn unknown_methods_are_unimplemented() {
    let server = Server::bind().unwrap();
    let channel = connect(&server).await;
    for method in ["ResourceMonitor/GetDeploymentInfo", "Engine/StartDebugging", "Other/Log"] {
        assert_eq!(send(&channel, method, ()).await.unwrap_err().code(), Code::Unimplemented);
    }
}

/// A registration can wait for one that the program sends later, so a limit would be a deadlock.
#[tokio::test]
async fn any_number_of_calls_can_wait_and_all_fail_when_the_server_goes() {
    const CALLS: usize = 500;
    let mut server = Server::bind().unwrap();
    let channel = connect(&server).await;
    let register = || send(&channel, "ResourceMonitor/RegisterResource", ());
    let holding = async move {
        let mut waiting = Vec::new();
        while waiting.len() < CALLS {
            waiting.push(server.next().await);
        }
    };
    let both = async { tokio::join!(join_all((0..CALLS).map(|_| register())), holding) };
    let (results, ()) = tokio::time::timeout(Duration::from_secs(60), both).await.unwrap();
    for result in results.into_iter().chain([register().await]) {
        assert_eq!(result.unwrap_err().message(), stopped().message());
    }
}
