package com.example.shop.billing;

import com.example.shop.Money;
import com.example.shop.cart.Cart;

public final class Invoicer {
    private static final int TAX_PERCENT = 10;

    private final BillingAccounts accounts;

    public Invoicer(BillingAccounts accounts) {
        this.accounts = accounts;
    }

    public Invoice invoice(String email, Cart cart) {
        BillingAccount account = accounts.accountOf(email);
        Money subtotal = cart.subtotal();
        return new Invoice(account, subtotal, subtotal.percent(TAX_PERCENT));
    }
}
