"""The engine that takes a run through its pipeline, and the service that starts and steers runs."""
