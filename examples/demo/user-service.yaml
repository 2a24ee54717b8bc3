app: user-service
transport: { console: "127.0.0.1:8700" }
datasource:
  live: { file: { file: rules.json } }
  candidate: { file: { file: next.json, mode: shadow } }
