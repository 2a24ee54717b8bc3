app: orders
discovery: { nacos: { server-addr: "127.0.0.1:8848" } }
# or:      { zk: { server-addr: "127.0.0.1:2181" } }
