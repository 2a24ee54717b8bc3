datasource: { governance: { file: { file: governance.yaml, rule-type: servicecomb } } }
# With this, the consumer calls the providers that have registered:
# discovery: { nacos: { server-addr: "127.0.0.1:8848" } }
