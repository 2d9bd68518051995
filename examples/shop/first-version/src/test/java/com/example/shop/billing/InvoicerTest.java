package com.example.shop.billing;

import static org.junit.Assert.assertEquals;

import com.example.shop.Money;
import com.example.shop.cart.Cart;
import com.example.shop.catalog.Product;
import org.junit.Test;

public class InvoicerTest {
    @Test
    public void addsTaxAndChargesTheCustomersCard() {
        BillingAccounts accounts = new BillingAccounts();
        accounts.open("customer@example.com", "4242");
        Cart cart = new Cart();
        cart.add(new Product("CUP-02", "Cup", new Money(1800)), 2);

        Invoice invoice = new Invoicer(accounts).invoice("customer@example.com", cart);

        assertEquals("3,960 yen charged to the card ending in 4242", invoice.summary());
    }
}
