app: user-service
datasource: { dev: { file: { file: rules.json } } }
