app: grpc-service
datasource: { dev: { file: { file: grpc-rules.json } } }
