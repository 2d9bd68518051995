package com.example.shop;

import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;

/** Passes usage events to whichever analytics SDKs the build includes. */
final class Analytics implements AutoCloseable {
    private final List<Handler> sdks = new ArrayList<>();

    private Analytics() {}

    static Analytics start() {
        Analytics analytics = new Analytics();
        ServiceLoader.load(Handler.class).forEach(analytics.sdks::add);
        return analytics;
    }

    void track(String event) {
        for (Handler sdk : sdks) {
            sdk.publish(new LogRecord(Level.INFO, event));
        }
    }

    @Override
    public void close() {
        sdks.forEach(Handler::close);
    }
}
