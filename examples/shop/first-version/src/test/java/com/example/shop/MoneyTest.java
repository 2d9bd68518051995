package com.example.shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class MoneyTest {
    @Test
    public void groupsThousands() {
        assertEquals("12,800 yen", new Money(12800).toString());
    }

    @Test
    public void roundsPercentagesDown() {
        assertEquals(new Money(99), new Money(999).percent(10));
    }
}
