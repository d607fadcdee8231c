"""Entry points: each module composes the stages that answer one kind of request."""
