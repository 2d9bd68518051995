import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import junit.framework.TestCase;
import org.junit.Test;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.manipulation.Filterable;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/**
 * Runs JUnit 4 tests and writes one JUnit XML file for each class.
 *
 * <p>Usage: {@code JUnitXml TEST_SOURCES REPORTS [pkg.Class | pkg.Class#method]...}
 */
public final class JUnitXml {
    private static final int PASSED = 0;
    private static final int FAILED = 1;
    private static final int UNKNOWN_TEST = 2;

    private static final PrintStream CONSOLE = System.out;

    private static volatile boolean finished;

    private JUnitXml() {}

    public static void main(String[] args) throws IOException {
        // A test that calls System.exit(0) must not look like a pass.
        Runtime.getRuntime().addShutdownHook(new Thread() {
            @Override
            public void run() {
                if (!finished) {
                    CONSOLE.println("The JVM was ended before the tests finished");
                    Runtime.getRuntime().halt(FAILED);
                }
            }
        });
        int status;
        try {
            List<String> ids = Arrays.asList(args).subList(2, args.length);
            status = run(ids.isEmpty() ? discover(new File(args[0]), "") : ids, Path.of(args[1]));
        } catch (UnknownTest unknown) {
            System.err.println("Unknown test: " + unknown.getMessage());
            status = UNKNOWN_TEST;
        }
        finished = true;
        // A thread that a test left running must not keep the process alive.
        System.exit(status);
    }

    private static int run(List<String> ids, Path reports) throws IOException, UnknownTest {
        Map<String, Selection> selections = new TreeMap<>();
        for (String id : ids) {
            String[] parts = id.split("#", 2);
            selections.putIfAbsent(parts[0], new Selection(load(parts[0])));
            selections.get(parts[0]).methods.add(parts.length == 2 ? parts[1] : Selection.ALL);
        }
        Map<String, Runner> runners = new LinkedHashMap<>();
        for (Selection selection : selections.values()) {
            runners.put(selection.type.getName(), selection.runner());
        }

        int tests = 0;
        int failed = 0;
        int skipped = 0;
        for (Map.Entry<String, Runner> entry : runners.entrySet()) {
            Suite suite = new Suite(entry.getKey());
            suite.run(entry.getValue());
            Files.write(reports.resolve("TEST-" + suite.name + ".xml"), suite.xml().getBytes(UTF_8));
            tests += suite.cases.size();
            failed += suite.failed();
            skipped += suite.skipped();
        }
        CONSOLE.println("Tests run: " + tests + ", failed: " + failed + ", skipped: " + skipped);
        return failed == 0 ? PASSED : FAILED;
    }

    /** The test classes that the source files under {@code folder} are named for. */
    private static List<String> discover(File folder, String prefix) {
        List<String> found = new ArrayList<>();
        for (File file : folder.isDirectory() ? folder.listFiles() : new File[0]) {
            String name = prefix + file.getName();
            if (file.isDirectory()) {
                found.addAll(discover(file, name + "."));
            } else if (name.endsWith(".java")) {
                String className = name.substring(0, name.length() - ".java".length());
                try {
                    if (holdsTests(load(className))) {
                        found.add(className);
                    }
                } catch (UnknownTest noSuchClass) {
                    // package-info.java, for one, declares no class.
                    CONSOLE.println("No class named " + className + " to run");
                }
            }
        }
        return found;
    }

    private static Class<?> load(String name) throws UnknownTest {
        try {
            return Class.forName(name, false, JUnitXml.class.getClassLoader());
        } catch (ClassNotFoundException missing) {
            throw new UnknownTest(name);
        }
    }

    private static boolean holdsTests(Class<?> type) {
        if (Modifier.isAbstract(type.getModifiers())) {
            return false;
        }
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            for (Method method : owner.getDeclaredMethods()) {
                if (method.isAnnotationPresent(Test.class)) {
                    return true;
                }
            }
        }
        return type.isAnnotationPresent(RunWith.class) || TestCase.class.isAssignableFrom(type);
    }

    /** An id that names no test. */
    private static final class UnknownTest extends Exception {
        private static final long serialVersionUID = 1;

        UnknownTest(String id) {
            super(id);
        }
    }

    /** The methods asked for in one class. */
    private static final class Selection extends Filter {
        static final String ALL = "";

        final Class<?> type;
        final Set<String> methods = new TreeSet<>();
        private final Set<String> matched = new TreeSet<>();

        Selection(Class<?> type) {
            this.type = type;
        }

        Runner runner() throws UnknownTest {
            if (!holdsTests(type)) {
                throw new UnknownTest(type.getName());
            }
            Runner runner = Request.aClass(type).getRunner();
            if (!(runner instanceof Filterable)) {
                // JUnit refused or ignores the whole class, and running it reports why.
                return runner;
            }
            shouldRun(runner.getDescription());
            for (String method : methods) {
                if (!method.equals(ALL) && !matched.contains(method)) {
                    throw new UnknownTest(type.getName() + "#" + method);
                }
            }
            return methods.contains(ALL) ? runner : Request.runner(runner).filterWith(this).getRunner();
        }

        @Override
        public boolean shouldRun(Description test) {
            boolean wanted = false;
            for (Description child : test.getChildren()) {
                wanted |= shouldRun(child);
            }
            String name = test.getMethodName();
            for (String method : methods) {
                // A parameterized test runs as method[0], method[1] and so on.
                if (name != null && (name.equals(method) || name.startsWith(method + "["))) {
                    matched.add(method);
                    wanted = true;
                }
            }
            return wanted;
        }

        @Override
        public String describe() {
            return type.getName() + methods;
        }
    }

    /** What happened to one test. */
    private static final class Case {
        final List<Failure> failures = new ArrayList<>();
        final long startedAt = System.currentTimeMillis();
        long millis;
        boolean skipped;
    }

    /** Runs one class and keeps its outcomes and output. */
    private static final class Suite extends RunListener {
        final String name;
        final Map<Description, Case> cases = new LinkedHashMap<>();
        private final Instant startedAt = Instant.now();
        private final ByteArrayOutputStream out = new ByteArrayOutputStream();
        private final ByteArrayOutputStream err = new ByteArrayOutputStream();

        Suite(String name) {
            this.name = name;
        }

        void run(Runner runner) {
            PrintStream realErr = System.err;
            // An exception on another thread fails no test: its only record is standard error.
            System.setOut(new PrintStream(out, true, UTF_8));
            System.setErr(new PrintStream(err, true, UTF_8));
            try {
                JUnitCore core = new JUnitCore();
                core.addListener(this);
                core.run(runner);
            } finally {
                System.setOut(CONSOLE);
                System.setErr(realErr);
            }
        }

        @Override
        public void testStarted(Description test) {
            caseOf(test);
        }

        @Override
        public void testFinished(Description test) {
            caseOf(test).millis = System.currentTimeMillis() - caseOf(test).startedAt;
        }

        @Override
        public void testFailure(Failure failure) {
            Description test = failure.getDescription();
            caseOf(test).failures.add(failure);
            CONSOLE.println("FAILED " + test.getClassName() + "#" + methodOf(test));
            CONSOLE.print(failure.getTrimmedTrace());
        }

        @Override
        public void testAssumptionFailure(Failure failure) {
            caseOf(failure.getDescription()).skipped = true;
        }

        @Override
        public void testIgnored(Description test) {
            caseOf(test).skipped = true;
        }

        private Case caseOf(Description test) {
            cases.putIfAbsent(test, new Case());
            return cases.get(test);
        }

        int failed() {
            int count = 0;
            for (Case test : cases.values()) {
                count += test.failures.isEmpty() ? 0 : 1;
            }
            return count;
        }

        int skipped() {
            int count = 0;
            for (Case test : cases.values()) {
                count += test.skipped && test.failures.isEmpty() ? 1 : 0;
            }
            return count;
        }

        String xml() {
            StringBuilder xml = new StringBuilder("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
            xml.append("<testsuite" + attribute("name", name) + attribute("tests", cases.size())
                    + attribute("failures", failed()) + attribute("errors", 0)
                    + attribute("skipped", skipped()) + attribute("timestamp", startedAt) + ">\n");
            for (Map.Entry<Description, Case> entry : cases.entrySet()) {
                Case test = entry.getValue();
                xml.append("  <testcase" + attribute("classname", entry.getKey().getClassName())
                        + attribute("name", methodOf(entry.getKey()))
                        + attribute("time", test.millis / 1000.0) + ">\n");
                for (Failure failure : test.failures) {
                    String message = failure.getMessage();
                    xml.append("    <failure"
                            + attribute("type", failure.getException().getClass().getName())
                            + attribute("message", message == null ? "" : message) + ">"
                            + text(failure.getTrace()) + "</failure>\n");
                }
                if (test.skipped && test.failures.isEmpty()) {
                    xml.append("    <skipped/>\n");
                }
                xml.append("  </testcase>\n");
            }
            xml.append("  <system-out>" + text(out.toString(UTF_8)) + "</system-out>\n");
            xml.append("  <system-err>" + text(err.toString(UTF_8)) + "</system-err>\n");
            return xml.append("</testsuite>\n").toString();
        }
    }

    /** An outcome of the whole class, such as a failed {@code @BeforeClass}, gets Gradle's name. */
    private static String methodOf(Description test) {
        return test.getMethodName() == null ? "classMethod" : test.getMethodName();
    }

    private static String attribute(String name, Object value) {
        String escaped = text(value.toString());
        return " " + name + "=\""
                + escaped.replace("\"", "&quot;").replace("\n", "&#10;").replace("\t", "&#9;") + "\"";
    }

    /** Escapes {@code raw}, dropping the characters that XML 1.0 cannot hold in any form. */
    private static String text(String raw) {
        StringBuilder legal = new StringBuilder(raw.length());
        for (int at = 0; at < raw.length(); at = raw.offsetByCodePoints(at, 1)) {
            int c = raw.codePointAt(at);
            if (c == '\t' || c == '\n' || c == '\r' || (c >= 0x20 && c <= 0xD7FF)
                    || (c >= 0xE000 && c <= 0xFFFD) || c >= 0x10000) {
                legal.appendCodePoint(c);
            }
        }
        return legal.toString()
                .replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;");
    }
}
