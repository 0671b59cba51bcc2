//! Generates tonic's client and server from a description in Rust, so that protoc is not needed.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let echo = Method::builder()
        .name("echo")
        .route_name("Echo")
        .input_type("super::Payload")
        .output_type("super::Payload")
        .codec_path("tonic_prost::ProstCodec")
        .build();
    Builder::new().compile(&[Service::builder()
        .name("Ping")
        .package("peers")
        .method(echo)
        .build()]);
}
