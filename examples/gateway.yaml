app: gateway
datasource: { dev: { file: { file: gateway-rules.json } } }
