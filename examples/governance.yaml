servicecomb:
  matchGroup:
    orders: |
      matches:
        - serviceName: orders
  retry:
    orders: |
      maxAttempts: 2
  instanceIsolation:
    orders: |
      minimumNumberOfCalls: 10
      slidingWindowSize: 10
      slidingWindowType: COUNT_BASED
      failureRateThreshold: 20

  # A command needs no match group.
  timeLimiter:
    sms: |
      timeoutDuration: 500
  bulkhead:
    sms: |
      maxConcurrentCalls: 10
  circuitBreaker:
    sms: |
      minimumNumberOfCalls: 20
      slidingWindowSize: 10
      waitDurationInOpenState: 5S
      forceOpen: false
