"""What the recording of events and of objects share: live capture, and the directories of a data set."""
