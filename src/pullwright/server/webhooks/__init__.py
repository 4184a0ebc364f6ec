"""From a forge's webhook to a request for a job."""
