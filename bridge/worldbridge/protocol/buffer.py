"""The type of a serialized message, apart from the modules that need NumPy."""

Buffer = bytes | memoryview
