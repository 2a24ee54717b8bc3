//! The bidirectional stream, on which the server sends its own requests.

use std::convert::Infallible;

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tidegate_datasource_core::SourceError;
use tokio::sync::{Notify, mpsc};

use crate::grpc::connection::{Connection, convert_status};
use crate::grpc::message::Payload;
use crate::grpc::state::{SessionState, Topic};

/// Acknowledgements that may wait to be sent. Beyond this, the stream is not read.
const MAX_QUEUED_ACKS: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PushHead {
    request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigPush {
    group: String,
    data_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NamingPush {
    service_info: ServiceName,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServiceName {
    group_name: String,
    name: String,
}

/// Sends `setup`, then handles and acknowledges pushes until the stream fails.
pub(super) async fn serve_pushes(
    connection: &Connection,
    setup: Payload,
    state: &SessionState,
    setup_ack: &Notify,
) -> Result<Infallible, SourceError> {
    let (ack_sender, mut ack_receiver) = mpsc::channel(MAX_QUEUED_ACKS);
    let outgoing = stream::iter([setup]).chain(stream::poll_fn(move |context| ack_receiver.poll_recv(context)));
    let mut pushes = connection.open_stream(outgoing.boxed()).await?;
    while let Some(push) = pushes.message().await.map_err(convert_status)? {
        let PushHead { request_id } = push.decode_body()?;
        let ack_type = match push.message_type() {
            "ConfigChangeNotifyRequest" => {
                let ConfigPush { group, data_id } = push.decode_body()?;
                state.notify_subscribers(&Topic { group, name: data_id });
                "ConfigChangeNotifyResponse"
            }
            "NotifySubscriberRequest" => {
                let ServiceName { group_name, name } = push.decode_body::<NamingPush>()?.service_info;
                state.notify_subscribers(&Topic { group: group_name, name });
                "NotifySubscriberResponse"
            }
            "ClientDetectionRequest" => "ClientDetectionResponse",
            "ClientConfigMetricRequest" => "ClientConfigMetricResponse",
            "SetupAckRequest" => {
                setup_ack.notify_one();
                continue;
            }
            // It may name another server. That is ignored, so that only configured addresses are connected to.
            "ConnectResetRequest" => return Err(SourceError::Unreachable("Nacos asked to reconnect".to_owned())),
            _ => return Err(push.describe_as_unexpected()),
        };
        let ack = Payload::new(ack_type, &json!({"resultCode": 200, "requestId": request_id}));
        if ack_sender.send(ack).await.is_err() {
            break;
        }
    }
    Err(SourceError::Unreachable("Nacos closed the connection".to_owned()))
}
