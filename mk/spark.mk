# The Spark connector. It needs a JDK 17 or later and Maven; the rest is installed under .tools.
MVN ?= mvn
MAVEN := $(MVN) --batch-mode --no-transfer-progress -Dmaven.repo.local=$(CURDIR)/.tools/maven --file spark/pom.xml
SPARK_JAR := spark/target/cached-spark.jar
SPARK_SOURCES := spark/pom.xml $(shell find spark/src/main -type f)

PYSPARK_VERSION := 4.1.2
# s3a for the Hadoop in that Spark.
S3A_ARTIFACTS := org.apache.hadoop:hadoop-aws:3.4.2 software.amazon.awssdk:bundle:2.29.52 \
	software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1
SPARK_TOOLS := .tools/spark
SPARK_READY := $(SPARK_TOOLS)/.installed-$(PYSPARK_VERSION)

.PHONY: spark test-spark lint-java clean-spark
test-slow: test-spark
lint: lint-java
clean: clean-spark
ifneq ($(filter spark,$(or $(ONLY),spark)),)
bench: $(SPARK_JAR) $(SPARK_READY)
endif

spark: $(SPARK_JAR) ## Build the Spark connector, spark/target/cached-spark.jar

$(SPARK_JAR): $(SPARK_SOURCES)
	$(MAVEN) --quiet -Dmaven.test.skip package
	touch $@

# The compiler runs with -Xlint and -Werror.
lint-java:
	$(MAVEN) --quiet test-compile

test-spark: $(CACHED) $(BENCH_TOOL) $(VENV_READY) $(SPARK_JAR) $(SPARK_READY) ## Test the connector in a real Spark
	$(MAVEN) test
	$(VENV_PYTHON) -m pytest $(PYTEST_ARGS) $(addprefix tests/spark/,answers.py cluster.py)

$(SPARK_READY): | $(VENV_READY)
	rm -rf $(SPARK_TOOLS)
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --target $(SPARK_TOOLS) pyspark==$(PYSPARK_VERSION)
	for artifact in $(S3A_ARTIFACTS); do \
		$(MAVEN) --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
			-Dartifact=$$artifact -DoutputDirectory=$(CURDIR)/$(SPARK_TOOLS)/pyspark/jars; \
	done
	touch $@

clean-spark:
	rm -rf spark/target
