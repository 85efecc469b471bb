<?xml version="1.0" encoding="UTF-8"?>
<!-- `cargo xtask jar` builds the JNI library, starts the databases and runs this. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>featwatch</groupId>
  <artifactId>featwatch</artifactId>
  <version>0.1.0</version>
  <description>featwatch's stores, table statistics and coverage ingest for the JVM</description>
  <licenses>
    <license><name>Apache-2.0</name></license>
  </licenses>

  <properties>
    <featwatch.build>${project.basedir}/../target/jar/release</featwatch.build>
    <featwatch.compress>true</featwatch.compress>
    <maven.compiler.release>11</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.5</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.thrift</groupId>
      <artifactId>libthrift</artifactId>
      <version>0.22.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.18.6</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${featwatch.build}</directory>
    <finalName>featwatch</finalName>
    <resources>
      <resource>
        <directory>${featwatch.build}/native</directory>
        <targetPath>featwatch/native</targetPath>
      </resource>
      <resource>
        <directory>${project.basedir}/..</directory>
        <includes><include>LICENSE</include></includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs><arg>-Xlint:all</arg><arg>-Xpkginfo:always</arg></compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <archive>
            <compress>${featwatch.compress}</compress>
            <manifestEntries><Automatic-Module-Name>featwatch</Automatic-Module-Name></manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <executions>
          <!-- The tests run after packaging, in a JVM that has the jar in place of the classes. -->
          <execution>
            <id>default-test</id>
            <phase>verify</phase>
            <configuration>
              <classesDirectory>${featwatch.build}/featwatch.jar</classesDirectory>
              <failIfNoTests>true</failIfNoTests>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
