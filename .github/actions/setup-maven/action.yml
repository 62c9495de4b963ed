name: Set up Java and Maven
description: Installs the versions that the jars are built with
runs:
  using: composite
  steps:
    - uses: actions/setup-java@v6
      with:
        distribution: temurin
        java-version: "25"
    - shell: bash
      env:
        MAVEN_RELEASE: 3.10.3
      run: |
        mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$RUNNER_TEMP" \
          -Dartifact="org.apache.maven:apache-maven:$MAVEN_RELEASE:tar.gz:bin"
        tar -xf "$RUNNER_TEMP/apache-maven-$MAVEN_RELEASE-bin.tar.gz" -C "$RUNNER_TEMP"
        echo "$RUNNER_TEMP/apache-maven-$MAVEN_RELEASE/bin" >>"$GITHUB_PATH"
