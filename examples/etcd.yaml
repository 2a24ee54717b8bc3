app: user-service
datasource:
  flow-rule:
    etcd:
      endpoints: ${ETCD_ENDPOINTS:http://127.0.0.1:2379}
      rule-key: /rules/user-service/flow
      rule-type: flow
