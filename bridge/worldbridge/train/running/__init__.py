"""One run: builds its env and learner, trains, checkpoints and resumes."""
