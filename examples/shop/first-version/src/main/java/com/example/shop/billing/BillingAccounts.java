package com.example.shop.billing;

import java.util.HashMap;
import java.util.Map;

/** The billing accounts on this device, by the customer's e-mail address. */
public final class BillingAccounts {
    private final Map<String, BillingAccount> byEmail = new HashMap<>();

    /** Opens an account, or replaces the card of an existing one. */
    public void open(String email, String cardEnding) {
        byEmail.put(email, new BillingAccount(email, cardEnding));
    }

    /** The account of a signed-in customer. Signing up always opens one. */
    public BillingAccount accountOf(String email) {
        BillingAccount account = byEmail.get(email);
        if (account == null) {
            throw new IllegalStateException("No billing account for " + email);
        }
        return account;
    }

    public int size() {
        return byEmail.size();
    }
}
