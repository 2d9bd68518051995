package com.example.shop.billing;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import org.junit.Test;

public class BillingAccountsTest {
    private final BillingAccounts accounts = new BillingAccounts();

    @Test
    public void openingAgainReplacesTheCard() {
        accounts.open("customer@example.com", "4242");
        accounts.open("customer@example.com", "1881");
        assertEquals("1881", accounts.accountOf("customer@example.com").cardEnding());
    }

    @Test
    public void neverBillsAStranger() {
        accounts.open("customer@example.com", "4242");
        assertThrows(IllegalStateException.class, () -> accounts.accountOf("other@example.com"));
    }
}
