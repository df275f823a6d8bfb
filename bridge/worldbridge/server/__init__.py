"""The worker that holds worlds, its supervision, and the gRPC server."""
