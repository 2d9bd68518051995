package com.example.shop.billing;

import com.example.shop.Money;

public record Invoice(BillingAccount account, Money subtotal, Money tax) {
    public Money total() {
        return subtotal.plus(tax);
    }

    public String summary() {
        return total() + " charged to the card ending in " + account.cardEnding();
    }
}
