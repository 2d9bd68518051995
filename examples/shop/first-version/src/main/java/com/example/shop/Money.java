package com.example.shop;

import java.util.Locale;

/** An amount in yen. */
public record Money(long yen) {
    public static final Money ZERO = new Money(0);

    public Money plus(Money other) {
        return new Money(yen + other.yen);
    }

    public Money times(int count) {
        return new Money(yen * count);
    }

    /** Rounded down, as on a till receipt. */
    public Money percent(int rate) {
        return new Money(yen * rate / 100);
    }

    @Override
    public String toString() {
        return String.format(Locale.US, "%,d yen", yen);
    }
}
