<!-- Lists the libraries of NacosPeer.java, which scripts/servers downloads and compiles against. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidegate</groupId>
  <artifactId>java-peers</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.alibaba.nacos</groupId>
      <artifactId>nacos-client</artifactId>
      <version>3.2.1</version>
    </dependency>
  </dependencies>
</project>
