app: user-service
datasource:
  flow-rule:
    nacos:
      server-addr: ${NACOS_ADDR:127.0.0.1:8848}
      group-id: SENTINEL_GROUP
      data-id: user-service-flow-rules
      rule-type: flow
