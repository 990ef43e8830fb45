//! The queue that keeps the invalid messages of the ingest queue.

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::MessageAttributeValue;

use crate::ports::{InboundMessage, PortResult, Unavailable};

const MAX_REASON_CHARACTERS: usize = 500;
/// SQS counts attributes towards its 1 MiB.
const LARGEST_BODY_WITH_A_REASON: usize = (1 << 20) - 4096;

pub struct RejectedMessages {
    client: Client,
    url: String,
}

impl RejectedMessages {
    pub fn new(client: Client, url: String) -> Self {
        Self { client, url }
    }

    /// The body is unchanged, so that the message can be sent again once its cause is mended.
    pub async fn keep(&self, message: &InboundMessage, reason: &str) -> PortResult<()> {
        let mut request = self.client.send_message().queue_url(&self.url).message_body(&message.body);
        if message.body.len() <= LARGEST_BODY_WITH_A_REASON {
            // SQS refuses the characters that XML cannot hold.
            let allowed = reason.chars().filter(|c| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}'));
            let reason: String = allowed.take(MAX_REASON_CHARACTERS).collect();
            let attribute = MessageAttributeValue::builder().data_type("String").string_value(reason);
            request = request.message_attributes("reason", attribute.build().expect("it has its type"));
        }
        Box::pin(request.send()).await.map(drop).map_err(|error| Unavailable::new("SQS SendMessage", error))
    }
}
