"""Go, Rust, Java, .NET and Make. Setup only fetches; the checks compile, so they always compile the change."""

import re
import shlex

from sandbox.toolchains.folder import Folder, Part, described

_GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".hpp")
MAVEN_OPTIONS = '-B -Dmaven.repo.local="$HOME/.m2/repository"'
WITHOUT_MAVEN_OUTPUT = "find . -type d -name target -prune -exec rm -rf {} +"
_JVM = (".java", ".kt", ".kts", ".scala", ".groovy", ".gradle", "pom.xml")


def go(folder: Folder) -> Part | None:
    if not folder.has("go.mod"):
        return None
    manifest = folder.text("go.mod")
    setup = None
    if "require" in manifest and not folder.has("vendor/modules.txt"):
        setup = "go mod download"
    description = described("Go", [], manifest, ("Gin", "Echo", "Cobra"))
    # Without -v, Go does not say how many tests ran or were skipped.
    return Part(folder.path, description, (".go", "go.mod", "go.sum"), setup, ("go test -v ./...",), False)


def rust(folder: Folder) -> Part | None:
    if not folder.has("Cargo.toml"):
        return None
    description = described("Rust", ["Cargo"], folder.text("Cargo.toml"), ("Axum", "Actix", "Tokio"))
    check = "cargo test --workspace --no-fail-fast"
    return Part(folder.path, description, (".rs", "Cargo.toml", "Cargo.lock"), "cargo fetch", (check,))


def java(folder: Folder) -> Part | None:
    """Detect Maven or Gradle. They fetch parts of a test runner only when tests run, so setup runs the tests once."""
    if folder.has("pom.xml"):
        tool = "Maven"
        program = "sh mvnw" if folder.has("mvnw") else "mvn"
        program += f" {MAVEN_OPTIONS}"
        setup = f"{program} -q test -Dmaven.test.failure.ignore=true"
        check = f"{program} --offline test"
        setup += f" && {WITHOUT_MAVEN_OUTPUT}"
    elif folder.has(*_GRADLE_FILES):
        tool = "Gradle"
        program = "sh gradlew" if folder.has("gradlew") else "gradle"
        program += " --no-daemon"
        setup = f"{program} testClasses && ({program} test --continue || true)"
        check = f"{program} --offline --no-build-cache cleanTest test"
    else:
        return None
    description = described("Java", [tool], folder.text("pom.xml", *_GRADLE_FILES), ("Spring", "Quarkus", "JUnit"))
    return Part(folder.path, description, _JVM, setup, (check,))


def dotnet(folder: Folder) -> Part | None:
    projects = folder.ending_in(".csproj", ".fsproj", ".vbproj")
    tested = [name for name in projects if re.search(r"Test\.Sdk|MSTest|xunit", folder.text(name))]
    targets = folder.ending_in(".sln", ".slnx") or tested
    if not targets:
        return None
    target = shlex.quote(f"./{targets[0]}")
    suffixes = (".cs", ".fs", ".vb", "proj", ".sln", ".razor")
    return Part(folder.path, ".NET", suffixes, f"dotnet restore {target}", (f"dotnet test {target} --no-restore",))


def make(folder: Folder) -> Part | None:
    rules = folder.text("GNUmakefile", "Makefile", "makefile")
    targets = [name for name in ("test", "check") if re.search(rf"^([\w-]+ +)*{name}( +[\w-]+)* *:(?!=)", rules, re.M)]
    if not targets:
        return None
    return Part(folder.path, "Make", C_SUFFIXES, None, (f"make {targets[0]}",))
