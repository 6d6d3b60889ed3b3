settings:
  max_connections: 100
  shared_buffers: 128MB
