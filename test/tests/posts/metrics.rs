//! What `/metrics` says of posts and topics.

use orleans::prelude::*;
use orleans_tests::until;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::mailbox::{Fault, Faults, MailboxRef, NEWS};
use crate::{HOUR, ms, silo};

async fn page(silo: &Silo) -> String {
    let mut socket = TcpStream::connect(silo.admin_addr().unwrap())
        .await
        .unwrap();
    let (request, mut page) = (b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n", String::new());
    socket.write_all(request).await.unwrap();
    socket.read_to_string(&mut page).await.unwrap();
    page
}

#[tokio::test]
async fn backlog_age_lag_and_dead_letters_are_shown() {
    let faults = Faults::default();
    faults.set(1, Some(Fault::Refuses));
    faults.set(2, Some(Fault::Fails(u32::MAX)));
    let silo = silo(&faults).store("memory:").admin("127.0.0.1:0");
    let silo = silo.start().await.unwrap();
    let mailbox = silo.client().grain::<MailboxRef>(0_u64);
    let news = silo.client().topic(&NEWS, "all".to_owned());
    mailbox.note(1).post().await.unwrap();
    mailbox.note(0).post().after(HOUR).await.unwrap();
    news.subscribe(&mailbox, None).await.unwrap();
    for number in 2..7 {
        news.publish(number).await.unwrap();
    }
    // Counts are kept for a while, so the first page is asked for once the failing batch is old.
    until(async || faults.tries(2).count > 0).await;
    sleep(ms(1100)).await;
    let lines = [
        "orleans_posts_waiting{interface=\"mailbox\"} 1\n",
        "orleans_posts_delayed{interface=\"mailbox\"} 1\n",
        "orleans_dead_letters{interface=\"mailbox\"} 1\n",
        "orleans_topic_lag_events{topic=\"news\"} 5\n",
        "orleans_oldest_post_seconds{interface=\"$topic.own\"} 0\n",
    ];
    let shows_all = |page: &str| lines.iter().all(|it| page.contains(it));
    until(async || shows_all(&page(&silo).await)).await;
    let page = page(&silo).await;
    for zero in [
        "oldest_post_seconds{interface=\"mailbox\"} 0\n",
        "posts_delivered_total 0\n",
        "post_failures_total 0\n",
    ] {
        assert!(!page.contains(zero), "{zero}");
    }
}
