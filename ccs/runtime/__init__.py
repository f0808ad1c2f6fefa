"""What a ccs process needs in order to start another: an environment, the launcher and jobs."""
