"""The URLs that alerts are sent to."""

from ccs.alerts import delivery


def test_urls_are_split_and_masked():
    assert delivery.split_urls(" a://x?to=1,2, b://y  a://x?to=1,2,") == ["a://x?to=1,2", "b://y"]
    complaint = "Failed to send ntfy notification to topic 'My_topic' of p@ss: error=403"
    masked = delivery.without_secrets(complaint, "ntfy://me:p%40ss@host/my_topic")
    assert masked == "Failed to send ntfy notification to topic '****' of ****@****: error=403"
