app: consumer
transport: { console: "127.0.0.1:8700" }
datasource:
  governance: { file: { file: governance.yaml, rule-type: servicecomb } }
