#!/bin/sh
# Stands in for Gradle with the Android plugin. The tests really run, on the JVM. On the "device",
# an exception kills the app: the XML then has an empty failure, and only logcat has the trace.
set -eu

task='' test='' previous=''
for argument in "$@"; do
    case $argument in
    :*Test) task=${task:+$task }$argument ;;
    -Pandroid.testInstrumentationRunnerArguments.class=*) test=${argument#*=} ;;
    esac
    if [ "$previous" = --tests ]; then test="${argument%.*}#${argument##*.}"; fi
    previous=$argument
done
if [ ! -f "$ANDROID_HOME/platforms/android-35/android.jar" ]; then
    echo "SDK location not found." && exit 1
fi

# Runs the tests of one source set, and leaves their XML in build/$1/build/reports.
run() {
    mkdir -p "build/$1/src/test"
    cp -R run-tests tools "build/$1"
    cp -R src/main "build/$1/src"
    cp -R "src/$1/java" "build/$1/src/test"
    (cd "build/$1" && sh run-tests ${test:+"$test"})
}

status=0
for name in $task; do
    case $name in
    :testFreeDebugUnitTest)
        run test || status=1
        mkdir -p build/test-results/testFreeDebugUnitTest
        cp build/test/build/reports/*.xml build/test-results/testFreeDebugUnitTest
        ;;
    :connectedFreeDebugAndroidTest)
        if [ -z "${DEVICE:-}" ]; then
            echo "> com.android.builder.testing.api.DeviceException: No connected devices!" && exit 1
        fi
        # The plugin passes when there is nothing to run.
        [ -d src/androidTest ] || continue
        results=build/outputs/androidTest-results/connected/debug/flavors/free
        mkdir -p "$results/$DEVICE"
        if run androidTest >/dev/null 2>&1; then
            cp build/androidTest/build/reports/*.xml "$results/TEST-$DEVICE-_-free.xml"
            continue
        fi
        status=1
        echo "<testsuite><testcase name='${test#*#}' classname='${test%#*}'><failure/></testcase></testsuite>" \
            >"$results/TEST-$DEVICE-_-free.xml"
        {
            echo "I TestRunner: started: ${test#*#}(${test%#*})"
            echo "E AndroidRuntime: FATAL EXCEPTION: main"
            sed -E -n '/<(failure|error)/,/<\/(failure|error)/{s/<[^>]*>//g;s/^/E AndroidRuntime: /;p;}' \
                build/androidTest/build/reports/*.xml
        } | sed 's/^/01-02 03:04:05.678  4100  4100 /' >"$results/$DEVICE/logcat-${test%#*}-${test#*#}.txt"
        ;;
    *) echo "Cannot locate tasks that match '$name'" && exit 1 ;;
    esac
done
exit $status
